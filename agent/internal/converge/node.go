package converge

import (
	"context"

	"drover.dev/drover/agent/internal/state"
	"drover.dev/drover/pkg/agentapi"
)

func (a *agent) applyNode(ctx context.Context, orders *state.Orders) error {
	d := orders.Desired
	if held, err := a.holdNode(ctx, d); held || err != nil {
		return err
	}
	if d.Kubelet != nil {
		a.session.Edit(func(r *agentapi.Report) {
			if !r.Bootstrapped {
				r.Activity = "installing containerd and the kubelet"
			}
		})
		if err := a.node.Prepare(ctx, d); err != nil {
			return err
		}
	}
	if !a.overlayUp.Load() {
		return nil
	}
	if d.Kubelet != nil {
		if err := a.node.Start(ctx); err != nil {
			return err
		}
	}
	a.session.Edit(func(r *agentapi.Report) { r.Bootstrapped, r.Activity = true, "" })
	return nil
}
