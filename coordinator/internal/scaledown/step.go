package scaledown

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/coordinator/internal/disruption"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/pool"
	"drover.dev/drover/coordinator/internal/purchase"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
	"drover.dev/drover/pkg/repack"
)

// free reports whether a machine is part of nothing else, and its pods can be seen.
func (c *Controller) free(state *store.State, w *watch) bool {
	return w.machine.Settled() && w.machine.Notice == nil && !c.survey.Settling(state, w.machine) &&
		(w.load.Pods == 0 || kube.NodeReady(w.node)) && !c.awaitsPods(w.machine.Name) && !c.reserved(w.machine.Name)
}

// stale reports whether something that was examined is to be examined again, and otherwise arranges for that.
func (c *Controller) stale(l look, f *api.Fleet, now time.Time) bool {
	if l.at.IsZero() {
		return true
	}
	if l.generation == c.generation {
		return false
	}
	again := l.at.Add(min(f.Spec.ScaleDown.After.Std(), time.Minute))
	if again.Before(c.restUntil) {
		again = c.restUntil
	}
	c.lookBy(again)
	return !again.After(now)
}

// inFlux reports whether pods are just coming or going on much of a Fleet. What the room will be is then too early to
// say, so the machines that were worth keeping are not examined again yet.
func inFlux(f *api.Fleet, watches []*watch, now time.Time) bool {
	since, changed := now.Add(-min(f.Spec.ScaleDown.After.Std(), time.Minute)/2), 0
	for _, w := range watches {
		if w.steadySince.After(since) {
			changed++
		}
	}
	return changed > 1+len(watches)/4
}

func (c *Controller) keep(w *watch, why string, blocked bool, now time.Time) {
	w.examined, w.kept, w.blocked = look{now, c.generation}, why, blocked
}

// scaleDown starts at most one step for a Fleet.
func (c *Controller) scaleDown(ctx context.Context, f *api.Fleet, watches []*watch, now time.Time) error {
	state := c.store.State()
	var due, empty []*watch
	ripe, flux := 0, inFlux(f, watches, now)
	if flux {
		c.lookBy(now)
	}
	for _, w := range watches {
		t := w.timing(now)
		if t.at.Equal(now) && t.clocks != w.ranOut {
			w.ranOut, w.examined = t.clocks, look{}
		}
		if t.both.After(now) {
			c.lookBy(t.both)
		}
		switch {
		case t.at.IsZero():
		case t.at.After(now):
			c.lookBy(t.at)
		case !c.free(state, w):
		case w.kept != "" && (flux && !w.examined.at.IsZero() || !c.stale(w.examined, f, now)):
			ripe++
		default:
			if why := c.guard.WhyNotDelete(w.machine.Name); why != "" {
				c.keep(w, why, true, now)
			} else if w.load.Pods == 0 && f.Spec.Size.Headroom == nil {
				empty = append(empty, w)
			} else {
				due = append(due, w)
			}
		}
	}
	pooling := len(due) == 0 && !flux && ripe > 0 && len(watches) > 1 && *f.Spec.ScaleDown.Consolidate && c.stale(c.pooled[f.Metadata.Name], f, now)
	under, campaigning := c.campaigns[f.Metadata.Name]
	if len(due)+len(empty) == 0 && !pooling && !campaigning {
		return nil
	}
	allowed, _ := disruption.Allowed(state, f, now)
	if allowed == 0 {
		return nil
	}
	floor := floorOf(state, f)
	if step := c.dropEmpty(empty, floor, allowed, now); step != nil {
		return c.start(ctx, f, step, now)
	}
	if campaigning {
		return c.carryOn(ctx, under, watches, floor, allowed, now)
	}
	if len(due) == 0 && !pooling || !c.survey.Market.Loaded(state) {
		return nil
	}
	step := c.search(c.input(state, f, due, floor, allowed, now), due, now)
	if step == nil {
		c.restUntil = time.Now().Add(restFactor * time.Since(now))
		return nil
	}
	return c.start(ctx, f, step, now)
}

// dropEmpty needs no planner. Supplements go first, and then the dearest.
func (c *Controller) dropEmpty(empty []*watch, floor floor, allowed int, now time.Time) *repack.Step {
	slices.SortStableFunc(empty, func(a, b *watch) int { return pool.FirstToGo(a.machine, b.machine) })
	step := &repack.Step{}
	for _, w := range empty {
		if len(step.Old) == allowed {
			break
		}
		larger := &repack.Step{Old: append(step.Old, w.candidate(now)), Saving: step.Saving + w.machine.HourlyCost}
		if why := floor.veto(larger); why != "" {
			c.keep(w, why, false, now)
		} else {
			step = larger
		}
	}
	if len(step.Old) == 0 {
		return nil
	}
	return step
}

func (w *watch) candidate(now time.Time) *repack.Machine {
	m, t := w.machine, w.timing(now)
	return &repack.Machine{
		Name: m.Name, Fleet: m.Fleet, Offer: &m.Offer, Load: w.load, Underused: t.underused, Steady: t.steady, Supplement: m.Supplement,
		Soon: !t.at.IsZero() && t.at.Sub(now) <= w.fleet.Spec.ScaleDown.After.Std()/2, Tried: !w.examined.at.IsZero(), Moved: w.moved.count > 0,
		Fleeting: w.fleeting,
	}
}

// input describes the cluster for a search among the due machines, or if there are none, for pooling.
func (c *Controller) input(state *store.State, f *api.Fleet, due []*watch, floor floor, allowed int, now time.Time) repack.Input {
	in := repack.Input{
		Cluster: c.survey.Input(state, now), Fleet: f.Metadata.Name, Allowed: min(allowed, max(floor.spare(), 1)), Veto: floor.veto,
		MinSaving: float64(*f.Spec.ScaleDown.MinSaving) / 100, KeepSupplements: !f.Spec.Spot.ReplaceSupplements,
		Bindable: func(pods []*corev1.Pod) bool { return c.survey.Bindable(state, pods) },
		Solve: func(in planner.Input, going ...api.MachineName) planner.Plan {
			return purchase.Plan(state, in, going...)
		},
	}
	for i, p := range in.Cluster.Pools {
		owner := records.Fleets.Get(state, p.Fleet)
		in.Headroom = append(in.Headroom, pool.HeadroomPods(owner, p.Offers)...)
		if owner == f {
			// The swap may pass the Fleet's maximum for a while. The veto sees that it ends within it.
			in.Cluster.Pools[i].Limits = f.Spec.Limits
		}
	}
	if !slices.ContainsFunc(in.Cluster.Pools, func(p planner.Pool) bool { return p.Fleet == in.Fleet }) {
		in.Headroom = append(in.Headroom, pool.HeadroomPods(f, c.survey.Market.Offers(state, f, now))...)
	}
	isDue := map[*watch]bool{}
	for _, w := range due {
		isDue[w] = true
	}
	var candidates []*watch
	for i, node := range in.Cluster.Nodes {
		name := api.MachineName(node.Name)
		in.Cluster.Nodes[i].Closed = node.Closed || c.awaitsPods(name)
		if m := records.Machines.Get(state, name); m != nil {
			w := c.watched[m.ID]
			if w != nil && (isDue[w] || m.Settled() && exempt(state, w.fleet, now) == "" && c.free(state, w) && c.guard.WhyNotDelete(name) == "") {
				candidates = append(candidates, w)
			}
		}
	}
	for _, w := range candidates {
		m := w.candidate(now)
		m.Due = isDue[w] || len(due) == 0 && w.timing(now).at.Equal(now)
		in.Machines = append(in.Machines, m)
	}
	return in
}

func (c *Controller) search(in repack.Input, due []*watch, now time.Time) *repack.Step {
	if len(due) == 0 {
		c.pooled[in.Fleet] = look{now, c.generation}
		return repack.FindPooled(in)
	}
	// Those that have waited longest for a second look come first, or a large Fleet's last would never get one.
	slices.SortStableFunc(due, func(a, b *watch) int { return a.examined.at.Compare(b.examined.at) })
	const mostAgain = 64
	again := map[api.MachineName]bool{}
	for _, w := range due {
		if !w.examined.at.IsZero() && len(again) < mostAgain {
			again[w.machine.Name] = true
		}
	}
	for _, m := range in.Machines {
		m.Due = m.Due && (!m.Tried || again[m.Name])
	}
	found := repack.Find(in)
	for _, w := range due {
		if why, examined := found.Kept[w.machine.Name]; examined {
			c.keep(w, why, false, now)
		}
	}
	c.lookBy(now)
	return found.Step
}
