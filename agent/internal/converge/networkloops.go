package converge

import "context"

// networkState is what the agent remembers for the overlay.
type networkState struct{}

func (a *agent) networkLoops() []func(context.Context) {
	return []func(context.Context){func(ctx context.Context) { a.keep(ctx, "network", a.applyNetwork, &a.ordersChanged) }}
}
