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
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/repack"
	"drover.dev/drover/pkg/wake"
)

const (
	// fencePatience is how long a pod may wait, or a drain, before the fence gives way.
	fencePatience = 10 * time.Second
	// steeringTime is how long the machines that stay are fenced too. It is short, because only a coordinator lifts a fence.
	steeringTime = 30 * time.Second
)

// holdsUp reports whether a flight's fence may be keeping a pod from room that exists, which saving money must not do.
// A pod that Drover can bind is let through without that.
func (c *Controller) holdsUp(f *flight, now time.Time) bool {
	return slices.ContainsFunc(c.view.Pending(), func(pod *corev1.Pod) bool {
		stranger := !slices.Contains(f.kinds, capacity.KindOf(pod))
		return madeSince(pod, f.drainedFrom) &&
			(now.Sub(pod.CreationTimestamp.Time) > fencePatience || stranger && !c.survey.Bindable(c.store.State(), []*corev1.Pod{pod}))
	})
}

// fenced returns the nodes that are to have the fence taint now, and the draining machines for whose sake.
func (c *Controller) fenced(now time.Time) (fenced map[api.MachineName]bool, draining map[api.MachineID]bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.land(c.store.State(), now)
	fenced, draining = map[api.MachineName]bool{}, map[api.MachineID]bool{}
	var closed, open, waiting []api.MachineName
	fencing := false
	for _, f := range c.flights {
		if f.drainedFrom.IsZero() {
			// These wait for their successors, and are not cordoned yet.
			for _, m := range f.old {
				waiting = append(waiting, m.Name)
			}
			continue
		}
		for _, m := range f.old {
			draining[m.ID] = true
		}
		f.gaveWay = f.gaveWay || c.holdsUp(f, now)
		steering := !f.gaveWay && now.Sub(f.drainedFrom) < steeringTime
		if !f.gaveWay {
			closed, fencing = append(closed, f.later...), true
		}
		if steering {
			closed = append(closed, f.others...)
		}
		if steering && f.bindable {
			closed = slices.AppendSeq(closed, maps.Keys(f.onto))
		} else if f.endedAt.IsZero() {
			open = slices.AppendSeq(open, maps.Keys(f.onto))
		}
	}
	if fencing {
		for _, name := range append(closed, waiting...) {
			fenced[name] = true
		}
	}
	for _, name := range open {
		delete(fenced, name)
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
		wrong := c.setFence(ctx, fenced)
		if standing = len(fenced)+wrong > 0; wrong == 0 {
			c.cleared.Store(&draining)
		}
	}, &c.store.Changed, &c.view.NodesChanged)
	if standing {
		// There may be no leader after this one.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		c.setFence(ctx, nil)
	}
}

// setFence returns how many nodes it found wrong. The next pass finds those that still are.
func (c *Controller) setFence(ctx context.Context, fenced map[api.MachineName]bool) int {
	wrong := slices.DeleteFunc(c.view.Nodes(), func(node *corev1.Node) bool {
		return kube.HasTaint(node, api.FenceTaint) == fenced[api.MachineName(node.Name)]
	})
	workqueue.ParallelizeUntil(ctx, 16, len(wrong), func(i int) {
		fence := api.Marks{Taints: []api.Taint{{Key: api.FenceTaint.Key, Effect: api.FenceTaint.Effect}}}
		from, to := fence, api.Marks{}
		if fenced[api.MachineName(wrong[i].Name)] {
			from, to = to, from
		}
		_ = marks.Change(ctx, c.view.Client, wrong[i], from, to)
	})
	return len(wrong)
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
