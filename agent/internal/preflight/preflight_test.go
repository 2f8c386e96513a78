package preflight

import (
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"drover.dev/drover/agent/internal/hardware"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

func route(to string, direct bool) []Route {
	return []Route{{To: netip.MustParsePrefix(to), Device: "eth0", Direct: direct}}
}

func TestFindings(t *testing.T) {
	type terms = agentapi.Terms
	for _, tc := range []struct {
		name string
		edit func(*Host, *terms)
		want []Check
	}{
		{"a fit host has none", func(*Host, *terms) {}, nil},
		{"an old Ubuntu", func(h *Host, _ *terms) { h.Release.Version = "20.04" }, []Check{OS}},
		{"a Fleet's image is believed", func(h *Host, t *terms) { h.Release.Version, t.Bought = "26.04", true }, nil},
		{"swap", func(h *Host, _ *terms) { h.Swaps = []string{"/swap.img"} }, []Check{Swap}},
		{"a slow clock", func(h *Host, _ *terms) { h.Now = h.Now.Add(-6 * time.Minute) }, []Check{Clock}},
		{"a clock a minute fast", func(h *Host, _ *terms) { h.Now = h.Now.Add(time.Minute) }, nil},
		{"cgroup v1 under 1.34", func(h *Host, _ *terms) { h.CgroupV2 = false }, nil},
		{"cgroup v1 under 1.35", func(h *Host, t *terms) { h.CgroupV2, t.KubeletVersion = false, "1.35.0" }, []Check{Cgroups}},
		{"no memory controller", func(h *Host, _ *terms) { h.Controllers = []string{"cpu", "cpuset", "pids"} }, []Check{Cgroups}},
		{"Docker's bridge", func(h *Host, _ *terms) { h.Routes = route("172.17.0.0/16", true) }, nil},
		{"a LAN inside the Service range", func(h *Host, _ *terms) { h.Routes = route("10.100.1.0/24", true) }, []Check{Addresses}},
		{"a VPN to part of the pod range", func(h *Host, _ *terms) { h.Routes = route("10.244.8.0/24", false) }, []Check{Addresses}},
		{"a wide route through a gateway", func(h *Host, _ *terms) { h.Routes = route("10.0.0.0/8", false) }, nil},
		{"a LAN around all ranges", func(h *Host, _ *terms) { h.Routes = route("10.0.0.0/8", true) }, []Check{Addresses, Addresses, Addresses}},
		{"all problems at once", func(h *Host, _ *terms) {
			h.OtherKubelet, h.BusyPorts, h.Swaps = "k3s", []Port{{10250, "tcp"}}, []string{"/dev/sda2"}
		}, []Check{Ports, Kubelet, Swap}},
		{"an adopted host keeps its kubelet and pods", func(h *Host, t *terms) {
			t.Role, h.OtherKubelet, h.Routes = api.Adopted, "kubeadm", route("10.244.0.0/24", true)
		}, nil},
	} {
		t.Run(tc.name, func(t *testing.T) {
			now := time.Unix(1e9, 0)
			h := Host{Release: hardware.Release{ID: "ubuntu", Version: "24.04"}, CgroupV2: true, Controllers: []string{"cpu", "cpuset", "memory", "pids"}, Now: now}
			terms := terms{Role: api.Worker, KubeletVersion: "1.34.3", Now: now, Network: api.Network{
				Overlay: netip.MustParsePrefix("10.208.0.0/16"), Pods: netip.MustParsePrefix("10.244.0.0/16"), Services: netip.MustParsePrefix("10.96.0.0/12"),
			}}
			tc.edit(&h, &terms)
			var got []Check
			for _, finding := range Findings(h, terms) {
				got = append(got, finding.Check)
			}
			if !slices.Equal(got, tc.want) {
				t.Errorf("got %v, want %v", got, tc.want)
			}
		})
	}
}

func TestOnlyTheSkippedChecksAreOverruled(t *testing.T) {
	findings := []Finding{{OS, "too old", "upgrade"}, {Swap, "it is on", "swapoff"}}
	if err := Refusal(findings, []Check{OS}); err == nil || strings.Contains(err.Error(), "too old") || !strings.Contains(err.Error(), "it is on: swapoff") {
		t.Errorf("got %v", err)
	}
	if err := Refusal(findings, []Check{OS, Swap}); err != nil {
		t.Error(err)
	}
}

func TestAPortThatIsListenedOnIsBusy(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	if !busy(t.Context(), Port{netip.MustParseAddrPort(listener.Addr().String()).Port(), "tcp"}) {
		t.Error("it counts as free")
	}
}
