package scaledown

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/coordinator/internal/capacity"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/repack"
)

const (
	// afterDrain is how long the last successors get to be made, and successorTime how long to find a node.
	afterDrain    = 5 * time.Second
	successorTime = 15 * time.Minute
)

// flight is a step with pods that is being carried out.
type flight struct {
	campaign      *repack.Campaign
	old           []*api.Machine
	kinds         []capacity.Kind
	onto          map[api.MachineName]bool
	later, others []api.MachineName
	// bindable is set if Drover can bind the pods of onto where they were planned, so that those machines can be fenced too.
	bindable bool
	// gaveWay is set once its fence has kept a pod waiting.
	gaveWay bool
	// drainedFrom is when the first machine was seen draining, and endedAt when none was on its way out any more.
	drainedFrom, endedAt time.Time
}

func (c *Controller) takeOff(old []*api.Machine, step *repack.Step, now time.Time) {
	f, count := &flight{campaign: step.Campaign, old: old, onto: map[api.MachineName]bool{}, later: step.Later, others: step.Others, bindable: true}, 0
	for name, pods := range step.Onto {
		m := records.Machines.Get(c.store.State(), name)
		f.onto[name], f.bindable = true, f.bindable && m != nil && !m.SelfManaged() && c.survey.Bindable(c.store.State(), pods)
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
