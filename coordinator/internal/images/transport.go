// Package images learns from registries which architectures a pod's images run on.
package images

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"syscall"
	"time"
)

// awsMetadata6 is the one metadata address of the supported clouds that is not link-local.
var awsMetadata6 = netip.MustParseAddr("fd00:ec2::254")

// Transport returns the way to registries. It follows HTTPS_PROXY, and keeps away from the clouds' metadata services,
// because anybody who can create a pod chooses the host.
func Transport() http.RoundTripper {
	dialer := &net.Dialer{Control: func(_, address string, _ syscall.RawConn) error { return checkAddress(address) }}
	return &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: dialer.DialContext, ForceAttemptHTTP2: true, IdleConnTimeout: time.Minute}
}

func checkAddress(address string) error {
	at, err := netip.ParseAddrPort(address)
	if ip := at.Addr().Unmap().WithZone(""); err == nil && (ip.IsLinkLocalUnicast() || ip == awsMetadata6) {
		return fmt.Errorf("%s is a metadata or link-local address, not a registry", ip)
	}
	return err
}
