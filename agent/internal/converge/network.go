package converge

import (
	"context"

	"drover.dev/drover/agent/internal/overlay"
	"drover.dev/drover/agent/internal/podnet"
	"drover.dev/drover/agent/internal/state"
	"drover.dev/drover/pkg/agentapi"
)

func (a *agent) applyNetwork(ctx context.Context, orders *state.Orders) error {
	d := orders.Desired
	mtu, err := overlay.Apply(ctx, overlay.Config{Key: a.keys.WireGuard, Desired: d, Peers: orders.Peers})
	if err != nil {
		return err
	}
	if !a.overlayUp.Swap(true) {
		a.nodeChanged.Notify()
	}
	if !d.PodCIDR.IsValid() {
		return nil
	}
	if d.Kubelet == nil {
		if _, err := a.node.Installer.Ensure(ctx, agentapi.ComponentCNI, ""); err != nil {
			return err
		}
	}
	return podnet.Apply(d.PodCIDR, mtu)
}
