// Package successor chooses and buys the machine that takes the place of one being renewed.
package successor

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/coordinator/internal/capacity"
	"drover.dev/drover/coordinator/internal/lifecycle"
	"drover.dev/drover/coordinator/internal/purchase"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
	"drover.dev/drover/pkg/planner"
	"drover.dev/drover/pkg/wake"
)

// retryEvery is the pause after nothing could be bought for a machine.
const retryEvery = 5 * time.Second

// Controller runs on the leader.
type Controller struct {
	Store  *store.Store
	Survey *capacity.Survey
}

// Run buys until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	// A record that changes has another pointer, and is tried again at once.
	var tried map[*api.Machine]time.Time
	wake.Loop(ctx, retryEvery, func(ctx context.Context) {
		state, before := c.Store.State(), tried
		tried = map[*api.Machine]time.Time{}
		for _, m := range records.Machines.All(state) {
			if !m.WantsSuccessor() || c.Survey.View.Trouble() != nil || !c.Survey.Market.Loaded(state) {
				continue
			}
			if tried[m] = before[m]; time.Since(before[m]) >= retryEvery {
				tried[m] = time.Now()
				c.serve(ctx, m)
			}
		}
	}, &c.Store.Changed, &c.Survey.Market.Changed)
}

func (c *Controller) serve(ctx context.Context, old *api.Machine) {
	now := time.Now()
	// latest does nothing if the machine has moved on since it was read.
	latest := func(do func(*store.Tx, *api.Machine) error) error {
		return c.Store.Update(ctx, func(tx *store.Tx) error {
			if m := records.Machines.Get(tx.State, old.Name); m != nil && m.ID == old.ID && m.WantsSuccessor() {
				return do(tx, m)
			}
			return nil
		})
	}
	in := c.Survey.Input(c.Store.State(), now)
	failure := latest(func(tx *store.Tx, m *api.Machine) error { return c.buy(tx, in, m, now) })
	if failure == nil {
		return
	}
	err := latest(func(tx *store.Tx, m *api.Machine) error {
		fleet := records.Fleets.Get(tx.State, m.Fleet)
		full := fleet != nil && records.UsageOf(tx.State).Exceeded(tx.State, fleet, &m.Offer) != ""
		records.EditMachine(tx, m, func(m *api.Machine) { lifecycle.WithoutSuccessor(m, failure.Error(), full, now) })
		return nil
	})
	if err != nil && ctx.Err() == nil {
		slog.Error("cannot record that a machine has no successor yet", "machine", old.Name, "error", err)
	}
}

func (c *Controller) buy(tx *store.Tx, in planner.Input, old *api.Machine, now time.Time) error {
	fleet := records.Fleets.Get(tx.State, old.Fleet)
	if fleet == nil || fleet.Deleting() {
		return fmt.Errorf("the Fleet %s has been deleted", old.Fleet)
	}
	pool, open := c.Survey.Pool(tx.State, fleet, now)
	if !open {
		return fmt.Errorf("the Fleet %s is pausing after a failure: %s", old.Fleet, purchase.Setbacks(tx.State)[old.Fleet].Last.Removal.Reason)
	}
	pods := slices.DeleteFunc(c.Survey.View.PodsOn(old.Name), func(pod *corev1.Pod) bool { return !drain.Movable(pod) || drain.Bare(pod) })
	orders, err := choose(tx, in, pool, old, pods, now)
	if err != nil {
		return err
	}
	for i := range orders {
		orders[i].Fleet, orders[i].Replaces = old.Fleet, []api.MachineName{old.Name}
		orders[i].Reason = fmt.Sprintf("in the place of %s: %s", old.Name, old.Replacement.Reason)
	}
	bought, err := lifecycle.Succeed(tx, []*api.Machine{old}, orders, now)
	for i, m := range bought {
		capacity.Promise(tx, m, orders[i].Pods)
		slog.Info("buying", "machine", m.Name, "type", m.InstanceType, "zone", m.Zone, "hourlyCost", m.HourlyCost, "reason", m.Reason)
	}
	return err
}

// likenesses narrow a Fleet's offers to those that resemble a machine, the closest first.
func likenesses(old *api.Machine) []func(api.Offer) bool {
	asLarge := func(o api.Offer) bool {
		return o.Arch == old.Arch && o.CPU >= old.CPU && o.Memory >= old.Memory && o.GPUs >= old.GPUs
	}
	same := func(o api.Offer) bool { return o.InstanceType == old.InstanceType && o.Zone == old.Zone }
	all := []func(api.Offer) bool{same, asLarge, func(api.Offer) bool { return true }}
	if old.CapacityType == api.Spot {
		// Insisting on one type and zone would fall back to on-demand while other spot is to be had.
		return all[1:]
	}
	return all
}

// choose returns the machines that hold the old one's pods. Failing that, it returns the one most like it.
func choose(tx *store.Tx, in planner.Input, pool planner.Pool, old *api.Machine, pods []*corev1.Pod, now time.Time) ([]purchase.Order, error) {
	var pools []planner.Pool
	for _, alike := range likenesses(old) {
		narrowed := pool
		narrowed.Offers = slices.DeleteFunc(slices.Clone(pool.Offers), func(o api.Offer) bool { return !alike(o) })
		pools = append(pools, narrowed)
	}
	in, running := moving(in, old, pods)
	var plan planner.Plan
	for _, pool := range pools {
		in.Pools = []planner.Pool{pool}
		plan = purchase.Plan(tx.State, in, old.Name)
		if len(plan.Machines) > 0 && len(plan.Unplaced) == 0 {
			return ordersOf(plan, running), nil
		}
	}
	if len(plan.Unplaced) > 0 && old.Replacement.Voluntary {
		return nil, fmt.Errorf("nothing can be bought for %s: %s", planner.Workload(plan.Unplaced[0].Pod), plan.Unplaced[0].Reason)
	}
	if len(plan.Machines) > 0 {
		return ordersOf(plan, running), nil
	}
	var err error
	for _, pool := range pools {
		var offer api.Offer
		if offer, err = purchase.NewBuyer(tx, now).Choose(pool, old.Name); err == nil {
			return []purchase.Order{{Offer: offer}}, nil
		}
	}
	return nil, err
}

// moving returns the cluster without a machine and with no free room, and with that machine's pods to place. It also
// returns the running pod that each of those stands for.
func moving(in planner.Input, old *api.Machine, pods []*corev1.Pod) (_ planner.Input, running map[*corev1.Pod]*corev1.Pod) {
	in.Nodes = slices.DeleteFunc(slices.Clone(in.Nodes), func(n planner.Node) bool { return n.Name == string(old.Name) })
	for i := range in.Nodes {
		in.Nodes[i].Closed = true
	}
	running = map[*corev1.Pod]*corev1.Pod{}
	for _, pod := range pods {
		unbound := *pod
		unbound.Spec.NodeName = ""
		in.Pods, running[&unbound] = append(in.Pods, &unbound), pod
	}
	return in, running
}

func ordersOf(plan planner.Plan, running map[*corev1.Pod]*corev1.Pod) (orders []purchase.Order) {
	for _, m := range plan.Machines {
		order := purchase.Order{Offer: *m.Offer}
		for _, pod := range m.Pods {
			order.Pods = append(order.Pods, running[pod])
		}
		orders = append(orders, order)
	}
	return orders
}
