package doctor

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"net/url"
	"slices"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

// Connect is the Doctor's Connect on the real network.
func Connect(ctx context.Context, hostPort string) (netip.Addr, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", hostPort)
	if err != nil {
		return netip.Addr{}, err
	}
	defer conn.Close()
	at, err := netip.ParseAddrPort(conn.RemoteAddr().String())
	return at.Addr().Unmap(), err
}

func hostPort(server string) string {
	u, err := url.Parse(server)
	if err != nil {
		return server
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "443"))
}

// checkCoordinator sees the addresses that machines are given from the inside only. `doctor --live` is the proof.
func (d *Doctor) checkCoordinator(ctx context.Context, s *store.State, r *report) {
	cluster := records.ClusterOf(s)
	hidden := func(a netip.Addr) bool { return a.IsLoopback() || api.IsPrivate(a) }
	buys := len(records.Fleets.All(s)) > 0
	for _, server := range cluster.Servers {
		if at, err := d.Connect(ctx, hostPort(server)); err != nil {
			r.warn("Check the name's DNS record and the firewall. Some NATs refuse only connections from the inside.", "the coordinator cannot reach itself at %s: %v", server, err)
		} else if buys && hidden(at) {
			r.warn("Advertise a public address, unless the Fleets' networks have a route to this one.", "%s is the private address %s", server, at)
		}
	}
	if apiServer, err := netip.ParseAddrPort(hostPort(cluster.APIServer)); err == nil && buys && hidden(apiServer.Addr()) &&
		!slices.ContainsFunc(records.Living(s), func(m *api.Machine) bool { return slices.Contains(m.Enrolment.Tunnelled, apiServer) }) {
		r.warn("Adopt the host that has this address, unless the Fleets' networks have a route to it.",
			"kubelets look for the API server at %s, which is private and not on the overlay", apiServer)
	}
	r.otherwise("it answers at %s", some(cluster.Servers))
}
