package scaledown

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"drover.dev/drover/coordinator/internal/capacity"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
	"drover.dev/drover/pkg/repack"
)

// watch is what has been seen of one Ready machine.
type watch struct {
	machine *api.Machine
	fleet   *api.Fleet
	node    *corev1.Node
	pods    []types.UID
	load    repack.Load
	// underSince is zero while the machine is at or over the threshold.
	underSince, steadySince time.Time
	// oldestPod is when the oldest of its pods was made.
	oldestPod time.Time
	// moved tells how often its pods have been moved since one of the settlers last left it.
	moved move
	// settlers are the pods that it had when the last moved one came. Others come and go without changing what that achieved.
	settlers []types.UID
	// fleeting is what maySoonGo said at the last pass.
	fleeting bool
	// peers is the size of its Fleet.
	peers int

	// examined is zero until a search has found no way to remove the machine with the pods that it has.
	examined look
	// ranOut is the clocks that had run out at the last pass. Each that does opens more ways.
	ranOut clocks
	// kept is what that search said, and blocked is set if it was the guard that spoke.
	kept    string
	blocked bool
}

// look is when something was examined.
type look struct {
	at         time.Time
	generation int
}

// move is the last step that evicted some pods, and how many steps in a row have.
type move struct {
	at    time.Time
	count int
}

// observe brings the watches up to date, and returns them by Fleet. Only pods that have changed are read.
func (c *Controller) observe(state *store.State, dirty map[api.MachineName]bool, now time.Time) map[api.FleetName][]*watch {
	if c.watched == nil {
		c.watched, c.moved, c.pooled = map[api.MachineID]*watch{}, map[capacity.Kind]move{}, map[api.FleetName]look{}
		c.campaigns = map[api.FleetName]*campaign{}
	}
	byFleet, seen := map[api.FleetName][]*watch{}, 0
	for _, m := range records.Machines.All(state) {
		fleet, node := records.Fleets.Get(state, m.Fleet), c.view.NodeOf(m)
		if m.Phase != api.Ready || fleet == nil || node == nil {
			delete(c.watched, m.ID)
			continue
		}
		w := c.watched[m.ID]
		if w == nil {
			w = &watch{steadySince: now}
			c.watched[m.ID] = w
		}
		if w.fleet != fleet {
			w.examined = look{}
		}
		if dirty[m.Name] || w.node == nil {
			c.readPods(w, node, now)
		}
		w.machine, w.fleet, w.node = m, fleet, node
		if 100*w.load.Used() >= float64(*fleet.Spec.ScaleDown.Threshold) {
			w.underSince = time.Time{}
		} else if w.underSince.IsZero() {
			w.underSince, w.examined = now, look{}
		}
		if w.fleeting != w.maySoonGo(now) {
			// Its room counts again, or no longer does, for the machines that have been examined.
			w.fleeting = !w.fleeting
			c.generation++
		}
		byFleet[m.Fleet], seen = append(byFleet[m.Fleet], w), seen+1
	}
	for _, watches := range byFleet {
		for _, w := range watches {
			w.peers = len(watches)
		}
	}
	if len(c.watched) > seen {
		for id, w := range c.watched {
			if records.Machines.Get(state, w.machine.Name) != w.machine {
				delete(c.watched, id)
			}
		}
	}
	return byFleet
}

func (c *Controller) readPods(w *watch, node *corev1.Node, now time.Time) {
	pods, before := c.view.PodsOn(api.MachineName(node.Name)), w.pods
	w.load, w.pods, w.oldestPod = repack.LoadOf(node, pods), nil, now
	var arrived move
	for _, pod := range pods {
		if !drain.Movable(pod) {
			continue
		}
		if w.pods = append(w.pods, pod.UID); pod.CreationTimestamp.Time.Before(w.oldestPod) {
			w.oldestPod = pod.CreationTimestamp.Time
		}
		if m := c.moveOf(pod); m.count > arrived.count && !has(before, pod.UID) {
			arrived = m
		}
	}
	if slices.Sort(w.pods); slices.Equal(before, w.pods) {
		return
	}
	w.steadySince, w.examined = now, look{}
	if slices.ContainsFunc(w.settlers, func(uid types.UID) bool { return !has(w.pods, uid) }) {
		w.moved, w.settlers = move{}, nil
	}
	if arrived.count > 0 {
		w.settlers = w.pods
	}
	if arrived.count > w.moved.count {
		w.moved = arrived
	}
}

func has(sorted []types.UID, uid types.UID) bool {
	_, found := slices.BinarySearch(sorted, uid)
	return found
}

// moveOf returns the step under way that a new pod is likely to have been made for.
func (c *Controller) moveOf(pod *corev1.Pod) move {
	if len(c.moved) == 0 {
		return move{}
	}
	return c.moved[capacity.KindOf(pod)]
}
