// Package preflight says whether a host is fit to join, and how to fix what is not. It changes nothing.
package preflight

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"drover.dev/drover/agent/internal/hardware"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

// Check names one of the checks.
type Check string

// The checks.
const (
	OS        Check = "os"
	Cgroups   Check = "cgroups"
	Swap      Check = "swap"
	Ports     Check = "ports"
	Clock     Check = "clock"
	Addresses Check = "addresses"
	Kubelet   Check = "kubelet"
)

// Skippable are the checks that an operator may overrule. Two kubelets would share one directory, so that one is not.
var Skippable = []Check{OS, Cgroups, Swap, Ports, Clock, Addresses}

// Finding is a problem and its fix.
type Finding struct {
	Check   Check  `json:"check"`
	Problem string `json:"problem"`
	Fix     string `json:"fix"`
}

func (f Finding) Error() string { return fmt.Sprintf("%s: %s: %s", f.Check, f.Problem, f.Fix) }

// Port is a port such as 10250/tcp.
type Port struct {
	Number   uint16
	Protocol string
}

// Route is one of the host's own routes.
type Route struct {
	To     netip.Prefix
	Device string
	// Direct routes are to a network that the host is on.
	Direct bool
}

// Host is what the checks go by.
type Host struct {
	Release     hardware.Release
	CgroupV2    bool
	Controllers []string
	Swaps       []string
	BusyPorts   []Port
	Now         time.Time
	Routes      []Route
	// OtherKubelet says what shows that the host has a kubelet that is not Drover's, or is empty.
	OtherKubelet string
}

// clockSkew is how far Kubernetes backdates the certificates that it signs.
const clockSkew = 5 * time.Minute

// ClockFix is the remedy for a wrong clock.
const ClockFix = "set the time, and keep it right with `timedatectl set-ntp true`"

var supported = []string{"ubuntu 22.04", "ubuntu 24.04", "debian 12", "debian 13"}

func portsFor(terms agentapi.Terms) []Port {
	ports := []Port{{terms.Network.WireGuardPort, "udp"}}
	if terms.Role == api.Worker {
		ports = append(ports, Port{10250, "tcp"}, Port{10248, "tcp"})
	}
	return ports
}

// Findings returns all that keeps a host from meeting the terms.
func Findings(h Host, terms agentapi.Terms) (findings []Finding) {
	add := func(check Check, fix, format string, args ...any) {
		findings = append(findings, Finding{Check: check, Problem: fmt.Sprintf(format, args...), Fix: fix})
	}
	// A Fleet's image is the operator's own choice, and nobody is there to pass a flag.
	if !terms.Bought && !slices.Contains(supported, h.Release.ID+" "+h.Release.Version) {
		add(OS, "use Ubuntu 22.04 or 24.04 or Debian 12 or 13, or try it with --skip-check os", "%s is not supported", h.Release.Name)
	}
	if off := h.Now.Sub(terms.Now).Abs(); off > clockSkew {
		add(Clock, ClockFix, "the clock is %s off the coordinator's", off.Round(time.Second))
	}
	for _, port := range h.BusyPorts {
		add(Ports, fmt.Sprintf("stop the program that `ss -lnp --%s sport :%d` shows", port.Protocol, port.Number), "port %d/%s is in use", port.Number, port.Protocol)
	}
	for _, r := range rangesFor(terms) {
		for _, route := range h.Routes {
			// A wider route through a gateway, such as the default one, merely loses that part.
			if route.To.Overlaps(r.prefix) && (route.Direct || route.To.Bits() >= r.prefix.Bits()) {
				add(Addresses, "move that network to other addresses (for Docker, set bip and default-address-pools)",
					"the cluster's %s range %s overlaps %s on %s", r.name, r.prefix, route.To, route.Device)
			}
		}
	}
	if terms.Role == api.Adopted {
		return findings
	}
	if h.OtherKubelet != "" {
		add(Kubelet, "remove it (`kubeadm reset`, or k3s-uninstall.sh), or if it belongs to this cluster use a token with --role adopt",
			"the host has a kubelet already (%s)", h.OtherKubelet)
	}
	if len(h.Swaps) > 0 {
		add(Swap, "run `swapoff -a`, and take the swap line out of /etc/fstab", "swap is on (%s), and the kubelet does not start with it", strings.Join(h.Swaps, ", "))
	}
	if kubelet, err := version.ParseGeneric(terms.KubeletVersion); !h.CgroupV2 && err == nil && kubelet.AtLeast(version.MajorMinor(1, 35)) {
		add(Cgroups, "boot with systemd.unified_cgroup_hierarchy=1", "kubelet %s needs cgroup v2", terms.KubeletVersion)
	}
	for _, controller := range []string{"cpu", "cpuset", "memory", "pids"} {
		if !slices.Contains(h.Controllers, controller) {
			add(Cgroups, "boot with cgroup_enable="+controller, "the %s controller is off", controller)
		}
	}
	return findings
}

type namedRange struct {
	name   string
	prefix netip.Prefix
}

func rangesFor(terms agentapi.Terms) []namedRange {
	ranges := []namedRange{{"overlay", terms.Network.Overlay}}
	// An adopted host has routes to its own pods.
	if terms.Role == api.Worker {
		ranges = append(ranges, namedRange{"pod", terms.Network.Pods}, namedRange{"Service", terms.Network.Services})
	}
	return ranges
}

// Refusal returns the findings that are not skipped as one error, or nil.
func Refusal(findings []Finding, skip []Check) error {
	var all []error
	for _, finding := range findings {
		if !slices.Contains(skip, finding.Check) {
			all = append(all, finding)
		}
	}
	if len(all) == 0 {
		return nil
	}
	return fmt.Errorf("this host cannot join yet:\n%w", errors.Join(all...))
}
