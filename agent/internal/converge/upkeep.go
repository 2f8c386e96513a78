package converge

import (
	"context"

	"drover.dev/drover/agent/internal/kubelet"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/drain"
)

// upkeepState is what the agent remembers for its machine's lifecycle.
type upkeepState struct{}

func (*agent) upkeepLoops() []func(context.Context) { return nil }

// followUpkeep is called for each new Desired, and must not block.
func (a *agent) followUpkeep(ctx context.Context, d *agentapi.Desired) {
	a.session.FollowDrain(ctx, d, func() (*drain.Drainer, error) { return drain.New(kubelet.RestConfig(d.Kubelet)) })
}

// holdNode takes the node loop's turn, and reports whether containerd and the kubelet must not be started.
func (*agent) holdNode(context.Context, *agentapi.Desired) (held bool, err error) { return false, nil }
