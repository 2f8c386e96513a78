package scaledown

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"

	"drover.dev/drover/coordinator/internal/capacity"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/marks"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/repack"
	"drover.dev/drover/pkg/wake"
)

const (
	// afterDrain is how long the last successors get to be made, and successorTime how long to find a node.
	afterDrain    = 5 * time.Second
	successorTime = 15 * time.Minute
	// fencePatience is how long a pod may wait, or a drain, before the fence gives way.
	fencePatience = 10 * time.Second
)

// flight is a step with pods that is being carried out.
type flight struct {
	old   []*api.Machine
	kinds []capacity.Kind
	onto  map[api.MachineName]bool
	later []api.MachineName
	// steered is set while the machines of onto are fenced too, so that each pod can be bound where it was planned.
	steered bool
	// gaveWay is set once its fence has kept a pod waiting.
	gaveWay bool
	// drainedFrom is when the first machine was seen draining, and endedAt when none was on its way out any more.
	drainedFrom, endedAt time.Time
}

func (c *Controller) takeOff(old []*api.Machine, step *repack.Step, now time.Time) {
	f, count := &flight{old: old, onto: map[api.MachineName]bool{}, later: step.Later}, 0
	f.steered = true
	for name, pods := range step.Onto {
		m := records.Machines.Get(c.store.State(), name)
		f.onto[name], f.steered = true, f.steered && m != nil && !m.SelfManaged() && c.survey.Bindable(c.store.State(), pods)
	}
	for _, m := range old {
		if w := c.watched[m.ID]; w != nil {
			count = max(count, w.moved.count)
		}
		for _, pod := range repack.Moving(c.view.PodsOn(m.Name)) {
			f.kinds = append(f.kinds, capacity.KindOf(pod))
		}
	}
	for _, kind := range f.kinds {
		c.moved[kind] = move{now, count + 1}
	}
	for _, w := range c.watched {
		if slices.Contains(step.Rest, w.machine.Name) {
			w.examined = look{}
		}
	}
	c.flights = append(c.flights, f)
}

// land follows the flights, and forgets those whose pods have had time to arrive.
func (c *Controller) land(state *store.State, now time.Time) {
	before := len(c.flights)
	c.flights = slices.DeleteFunc(c.flights, func(f *flight) bool {
		underway := false
		for _, was := range f.old {
			m := records.Machines.Get(state, was.Name)
			if m == nil || m.ID != was.ID {
				continue
			}
			underway = underway || m.Outgoing() && m.Phase != api.Deleting
			if m.Phase == api.Draining && f.drainedFrom.IsZero() {
				f.drainedFrom = now
			}
		}
		if !underway && f.endedAt.IsZero() {
			f.endedAt = now
		}
		return !underway && now.Sub(f.endedAt) >= afterDrain && (now.Sub(f.endedAt) >= successorTime || !c.pending(f))
	})
	if len(c.flights) == before {
		return
	}
	c.nextLook = now
	c.generation++
	moving := map[capacity.Kind]bool{}
	for _, f := range c.flights {
		for _, kind := range f.kinds {
			moving[kind] = true
		}
	}
	maps.DeleteFunc(c.moved, func(kind capacity.Kind, _ move) bool { return !moving[kind] })
}

// pending reports whether a successor of a flight's pods may still be looking for a node.
func (c *Controller) pending(f *flight) bool {
	return slices.ContainsFunc(c.view.PodsOn(""), func(pod *corev1.Pod) bool {
		return madeSince(pod, f.drainedFrom) && slices.Contains(f.kinds, capacity.KindOf(pod))
	})
}

// madeSince allows for creation times being whole seconds.
func madeSince(pod *corev1.Pod, t time.Time) bool {
	return !pod.CreationTimestamp.Time.Before(t.Truncate(time.Second))
}

// awaitsPods reports whether a flight counts on a node's room.
func (c *Controller) awaitsPods(name api.MachineName) bool {
	return slices.ContainsFunc(c.flights, func(f *flight) bool { return f.onto[name] && f.endedAt.IsZero() })
}

// fenced returns the nodes that are to have the fence taint now, and the draining machines for whose sake.
func (c *Controller) fenced(now time.Time) (fenced map[api.MachineName]bool, draining map[api.MachineID]bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.land(c.store.State(), now)
	fenced, draining = map[api.MachineName]bool{}, map[api.MachineID]bool{}
	fencing := false
	for _, f := range c.flights {
		if f.drainedFrom.IsZero() {
			continue
		}
		for _, m := range f.old {
			draining[m.ID] = true
		}
		// Saving money must not keep a pod from room that exists. One that Drover can bind is let through the fence.
		if slices.ContainsFunc(c.view.Pending(), func(pod *corev1.Pod) bool {
			return madeSince(pod, f.drainedFrom) && (now.Sub(pod.CreationTimestamp.Time) > fencePatience ||
				!slices.Contains(f.kinds, capacity.KindOf(pod)) && !c.survey.Bindable(c.store.State(), []*corev1.Pod{pod}))
		}) {
			f.later, f.steered, f.gaveWay = nil, false, true
		}
		fencing = fencing || !f.gaveWay
		for _, name := range slices.AppendSeq(slices.Clone(f.later), maps.Keys(f.onto)) {
			if f.steered || !f.onto[name] {
				fenced[name] = true
			}
		}
	}
	for _, f := range c.flights {
		// Machines that wait for their successors are not cordoned yet.
		for _, m := range f.old {
			if f.drainedFrom.IsZero() && f.endedAt.IsZero() && fencing {
				fenced[m.Name] = true
			}
		}
		if !f.steered && !f.drainedFrom.IsZero() && f.endedAt.IsZero() {
			maps.DeleteFunc(fenced, func(name api.MachineName, _ bool) bool { return f.onto[name] })
		}
	}
	return fenced, draining
}

// keepFence puts the fence taint on the nodes that are to have it, and takes it off all others.
func (c *Controller) keepFence(ctx context.Context) {
	// A leader before this one may have left a fence.
	standing := true
	wake.Loop(ctx, time.Second, func(ctx context.Context) {
		fenced, draining := c.fenced(time.Now())
		if !standing && len(draining) == 0 || c.view.Trouble() != nil {
			return
		}
		wrong := slices.DeleteFunc(c.view.Nodes(), func(node *corev1.Node) bool {
			return kube.HasTaint(node, api.FenceTaint) == fenced[api.MachineName(node.Name)]
		})
		if standing = len(fenced)+len(wrong) > 0; len(wrong) == 0 {
			c.cleared.Store(&draining)
		}
		workqueue.ParallelizeUntil(ctx, 16, len(wrong), func(i int) {
			fence := api.Marks{Taints: []api.Taint{{Key: api.FenceTaint.Key, Effect: api.FenceTaint.Effect}}}
			from, to := fence, api.Marks{}
			if fenced[api.MachineName(wrong[i].Name)] {
				from, to = to, from
			}
			_ = marks.Change(ctx, c.view.Client, wrong[i], from, to) // the next pass finds what is still wrong
		})
	}, &c.store.Changed, &c.view.NodesChanged)
}

// HoldsEvictions reports whether a draining machine's pods must wait for the fence. It takes no lock, because it is
// asked inside transactions.
func (c *Controller) HoldsEvictions(m *api.Machine) bool {
	if m.Replacement == nil || m.Replacement.Cause != api.ForConsolidation || time.Since(m.Since()) > fencePatience {
		return false
	}
	cleared := c.cleared.Load()
	return (cleared == nil || !(*cleared)[m.ID]) && len(repack.Moving(c.view.PodsOn(m.Name))) > 0
}
