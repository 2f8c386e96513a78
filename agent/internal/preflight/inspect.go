package preflight

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"github.com/vishvananda/netlink"

	"drover.dev/drover/agent/internal/hardware"
	"drover.dev/drover/agent/internal/kubelet"
	"drover.dev/drover/agent/internal/overlay"
	"drover.dev/drover/agent/internal/state"
	"drover.dev/drover/pkg/agentapi"
)

// Inspect looks at this host. On one that is running as a machine, the ports and pod routes are Drover's own.
func Inspect(ctx context.Context, dir state.Dir, terms agentapi.Terms, running bool) (h Host, err error) {
	h.Now = time.Now()
	var releaseErr, cgroupErr, routeErr error
	h.Release, releaseErr = hardware.ReadRelease()
	h.CgroupV2, h.Controllers, cgroupErr = cgroups()
	h.Routes, routeErr = routes()
	if running {
		h.Routes = slices.DeleteFunc(h.Routes, func(r Route) bool { return terms.Network.Pods.Contains(r.To.Addr()) })
	}
	// A kernel without swap has no such file.
	swaps, _ := os.ReadFile("/proc/swaps")
	for line := range strings.Lines(string(swaps)) {
		if device, _, _ := strings.Cut(line, " "); strings.HasPrefix(device, "/") {
			h.Swaps = append(h.Swaps, device)
		}
	}
	for _, port := range portsFor(terms) {
		if !running && busy(ctx, port) {
			h.BusyPorts = append(h.BusyPorts, port)
		}
	}
	if !dir.Owns(kubelet.Root) && !state.Vacant(kubelet.Root) {
		h.OtherKubelet = kubelet.Root + " is not empty"
	}
	for _, unit := range []string{"kubelet", "k3s", "k3s-agent", "rke2-server", "rke2-agent", "snap.microk8s.daemon-kubelite"} {
		if _, err := os.Lstat("/etc/systemd/system/multi-user.target.wants/" + unit + ".service"); err == nil {
			h.OtherKubelet = unit + ".service is enabled"
		}
	}
	return h, errors.Join(releaseErr, cgroupErr, routeErr)
}

func cgroups() (v2 bool, controllers []string, err error) {
	if text, err := os.ReadFile("/sys/fs/cgroup/cgroup.controllers"); err == nil {
		return true, strings.Fields(string(text)), nil
	}
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return false, nil, err
	}
	summaries, err := proc.CgroupSummarys()
	for _, summary := range summaries {
		if summary.Enabled == 1 {
			controllers = append(controllers, summary.SubsysName)
		}
	}
	return false, controllers, err
}

func routes() (own []Route, err error) {
	all, err := netlink.RouteList(nil, netlink.FAMILY_V4)
	if err != nil {
		return nil, fmt.Errorf("list the routes: %w", err)
	}
	for _, route := range all {
		bits, _ := route.Dst.Mask.Size()
		link, err := netlink.LinkByIndex(route.LinkIndex)
		if err != nil || bits == 0 || link.Attrs().Name == overlay.Interface {
			continue
		}
		own = append(own, Route{To: netip.PrefixFrom(hardware.Addr(route.Dst.IP), bits), Device: link.Attrs().Name, Direct: route.Gw == nil && route.Src != nil})
	}
	return own, nil
}

func busy(ctx context.Context, port Port) bool {
	var socket io.Closer
	var err error
	if address := fmt.Sprintf(":%d", port.Number); port.Protocol == "udp" {
		socket, err = new(net.ListenConfig).ListenPacket(ctx, "udp", address)
	} else {
		socket, err = new(net.ListenConfig).Listen(ctx, "tcp", address)
	}
	if err == nil {
		socket.Close()
	}
	return errors.Is(err, syscall.EADDRINUSE)
}
