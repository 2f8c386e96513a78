package converge

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"os"
	"time"

	"drover.dev/drover/agent/internal/overlay"
	"drover.dev/drover/agent/internal/podnet"
	"drover.dev/drover/agent/internal/state"
	"drover.dev/drover/agent/internal/units"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

func (a *agent) applyOverlay(ctx context.Context, orders *state.Orders) error {
	mtu, err := a.overlay.Apply(ctx, overlay.Config{
		Key: *a.wireGuardKey.Load(), Desired: orders.Desired, Peers: orders.Peers, Coordinators: a.coordinatorAddresses(ctx, orders),
	})
	if err != nil {
		return err
	}
	if changed := a.overlayMTU.Swap(int32(mtu)) != int32(mtu); !a.overlayUp.Swap(true) || changed { //nolint:gosec // an MTU
		a.nodeChanged.Notify()
	}
	wake.Sleep(ctx, time.Duration(len(orders.Peers))*applyPause)
	return nil
}

// coordinatorAddresses looks the coordinator up now and then, while a control-plane host has no public address.
func (a *agent) coordinatorAddresses(ctx context.Context, orders *state.Orders) []netip.Addr {
	needed := false
	for _, peer := range orders.Peers {
		needed = needed || len(peer.Tunnelled) > 0 && !peer.Public
	}
	if !needed || time.Since(a.resolvedAt) < time.Minute {
		return a.coordinators
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	identity, _, _ := state.IdentityFile.Load(a.dir) // these are only hints, and the last ones stay if there are no new
	var found []netip.Addr
	for _, server := range identity.Servers {
		if u, err := url.Parse(server); err == nil {
			addresses, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", u.Hostname())
			for _, address := range addresses {
				if address.IsGlobalUnicast() {
					found = append(found, address.Unmap())
				}
			}
		}
	}
	if a.resolvedAt = time.Now(); found != nil {
		a.coordinators = found
	}
	return a.coordinators
}

func (a *agent) applyForwarding(ctx context.Context, orders *state.Orders) error {
	var pods netip.Prefix
	if orders.Desired.Network.CNI == api.BuiltInCNI {
		pods = orders.Desired.PodCIDR
	}
	return podnet.AllowForwarding(ctx, overlay.Interface, pods)
}

func (a *agent) applyPodNetwork(ctx context.Context, orders *state.Orders) (err error) {
	d := orders.Desired
	var policy agentapi.PolicyState
	if d.NetworkPolicy {
		if policy, err = a.policy.State(); err != nil {
			return err
		}
	}
	a.session.Edit(func(r *agentapi.Report) { r.Policy = policy })
	if policy == agentapi.PolicyWaiting {
		a.enforcerDue.Reset(500 * time.Millisecond)
	}
	if _, err := os.Stat("/proc/sys/net/bridge"); err != nil && d.Network.CNI == api.Flannel {
		// Flannel does not start without it, and does not load it.
		return units.Run(ctx, "modprobe@br_netfilter.service", false)
	}
	if d.Network.CNI != api.BuiltInCNI || !d.PodCIDR.IsValid() || !a.overlayUp.Load() {
		return nil
	}
	if d.Kubelet == nil {
		if _, err := a.node.Installer.Ensure(ctx, agentapi.ComponentCNI, ""); err != nil {
			return err
		}
	} else if policy == agentapi.PolicyWaiting {
		// A pod that started now would be open until the enforcer is up.
		if withheld, err := podnet.Withhold(); withheld || err != nil {
			return err
		}
	}
	if d.Kubelet != nil && !a.pluginsInstalled.Load() {
		return nil
	}
	return podnet.Apply(d.PodCIDR, int(a.overlayMTU.Load()))
}
