// Package podnet gives pods their network: standard CNI plugins on the node's pod CIDR, routed through the overlay.
package podnet

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"

	"drover.dev/drover/agent/internal/files"
)

const (
	configFile = "/etc/cni/net.d/10-drover.conflist"
	// leases are gone after a reboot, as the pods are.
	leases = "/run/drover-cni"
)

// ptp routes between pods, so Services work without a bridge's netfilter hooks.
const conflist = `{
  "cniVersion": "1.0.0",
  "name": "drover",
  "plugins": [
    {
      "type": "ptp",
      "mtu": %d,
      "ipam": {"type": "host-local", "dataDir": "` + leases + `", "ranges": [[{"subnet": %q}]], "routes": [{"dst": "0.0.0.0/0"}]}
    },
    {"type": "portmap", "capabilities": {"portMappings": true}}
  ]
}
`

// Apply writes the CNI configuration, which is what lets the node turn Ready.
func Apply(cidr netip.Prefix, mtu int) error {
	_, err := files.Ensure(configFile, fmt.Appendf(nil, conflist, mtu, cidr), 0o644)
	return errors.Join(err, os.MkdirAll(leases, 0o755))
}

// Withhold keeps pods from starting, and reports whether it did. It does not once Apply has run since the host booted.
func Withhold() (bool, error) {
	if _, err := os.Stat(leases); !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	return true, os.RemoveAll(configFile)
}

// Remove undoes Apply and AllowForwarding. It succeeds where neither has run.
func Remove() error {
	return errors.Join(os.RemoveAll(configFile), os.RemoveAll(leases), RemoveForwarding(context.Background()))
}
