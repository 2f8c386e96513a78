// Package hardware finds out what the host is.
package hardware

import (
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/prometheus/procfs"
	"github.com/vishvananda/netlink"

	"drover.dev/drover/pkg/api"
)

// Detect describes the host.
func Detect() (api.Hardware, error) {
	hw := api.Hardware{Arch: api.Arch(runtime.GOARCH)}
	// The kubelet counts these too, whatever the agent's own affinity is.
	cpus, _ := filepath.Glob("/sys/devices/system/cpu/cpu[0-9]*/topology")
	hw.CPU = len(cpus)
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return hw, err
	}
	memory, err := proc.Meminfo()
	if err != nil {
		return hw, err
	}
	hw.Memory = api.MiB(*memory.MemTotal >> 10) //nolint:gosec // far below the limit
	release, err := ReadRelease()
	if err != nil {
		return hw, err
	}
	hw.OS = release.Name
	hw.Addresses, err = addresses()
	return hw, err
}

// Uplink returns the index of the interface that has the default route, or 0.
func Uplink() (int, error) {
	routes, err := netlink.RouteList(nil, netlink.FAMILY_V4)
	if err != nil {
		return 0, fmt.Errorf("list the routes: %w", err)
	}
	for _, route := range routes {
		if ones, _ := route.Dst.Mask.Size(); ones == 0 {
			if len(route.MultiPath) > 0 {
				return route.MultiPath[0].LinkIndex, nil
			}
			return route.LinkIndex, nil
		}
	}
	return 0, nil
}

func addresses() ([]netip.Addr, error) {
	uplink, err := Uplink()
	if err != nil {
		return nil, err
	}
	all, err := netlink.AddrList(nil, netlink.FAMILY_ALL)
	if err != nil {
		return nil, fmt.Errorf("list the addresses: %w", err)
	}
	var first, rest []netip.Addr
	for _, a := range all {
		switch ip := Addr(a.IP); {
		case !ip.IsGlobalUnicast():
		case a.LinkIndex == uplink && ip.Is4():
			first = append(first, ip)
		case !slices.Contains(rest, ip):
			rest = append(rest, ip)
		}
	}
	return append(first, rest...), nil
}

// Addr converts an address from the older type.
func Addr(ip net.IP) netip.Addr {
	addr, _ := netip.AddrFromSlice(ip)
	return addr.Unmap()
}
