// Package scaledown removes the machines that are not needed, and swaps others for cheaper ones.
//
// It keeps the clocks and the budgets; package repack finds the moves, and package lifecycle carries them out. All that
// it remembers is in memory. A new leader starts the clocks afresh, which can only keep a machine longer.
package scaledown

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/tools/cache"

	"drover.dev/drover/coordinator/internal/capacity"
	"drover.dev/drover/coordinator/internal/disruption"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/pool"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

const (
	// longestSleep bounds the time between two looks at a cluster in which nothing changes.
	longestSleep = time.Minute
	// restFactor keeps the searches that find nothing new to a twentieth of a core.
	restFactor = 20
)

// Controller runs on the leader.
type Controller struct {
	store  *store.Store
	survey *capacity.Survey
	view   *kube.View
	guard  *disruption.Guard

	// dirty holds the names of the nodes that have changed, or whose pods have, since the last pass.
	dirty sync.Map
	// cleared holds the draining machines whose fence stands.
	cleared atomic.Pointer[map[api.MachineID]bool]

	mu wake.Lock
	memory
}

// memory lasts for one spell as leader, or until the view has been stale.
type memory struct {
	watched   map[api.MachineID]*watch
	flights   []*flight
	campaigns map[api.FleetName]*campaign
	moved     map[capacity.Kind]move
	pooled    map[api.FleetName]look
	// generation counts the passes before which something had changed.
	generation int
	// nextLook is when a clock runs out, and restUntil when machines that have been examined may be examined again.
	nextLook, restUntil time.Time
}

// New must be called before the survey's view is Run.
func New(st *store.Store, survey *capacity.Survey, guard *disruption.Guard) (*Controller, error) {
	c := &Controller{store: st, survey: survey, view: survey.View, guard: guard}
	core := c.view.Informers.Core().V1()
	_, podsErr := core.Pods().Informer().AddEventHandler(marking(&c.dirty, func(pod *corev1.Pod) string { return pod.Spec.NodeName }, samePod))
	_, nodesErr := core.Nodes().Informer().AddEventHandler(marking(&c.dirty, (*corev1.Node).GetName, sameNode))
	return c, errors.Join(podsErr, nodesErr)
}

// marking records the node of each object that changes in a way that matters. Heartbeats do not.
func marking[T any](dirty *sync.Map, node func(*T) string, same func(a, b *T) bool) cache.ResourceEventHandler {
	mark := kube.OnChange(func(obj *T) { dirty.Store(api.MachineName(node(obj)), true) })
	return cache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) { mark.OnAdd(obj, false) }, DeleteFunc: mark.OnDelete,
		UpdateFunc: func(was, is any) {
			if !same(was.(*T), is.(*T)) { //nolint:forcetypeassert // an informer has one type
				mark.OnUpdate(was, is)
			}
		},
	}
}

func samePod(a, b *corev1.Pod) bool {
	return a.UID == b.UID && a.Generation == b.Generation && a.Spec.NodeName == b.Spec.NodeName && a.Status.Phase == b.Status.Phase &&
		a.DeletionTimestamp.Equal(b.DeletionTimestamp) && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations)
}

func sameNode(a, b *corev1.Node) bool {
	return kube.NodeReady(a) == kube.NodeReady(b) && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		equality.Semantic.DeepEqual(a.Spec, b.Spec) && equality.Semantic.DeepEqual(a.Status.Allocatable, b.Status.Allocatable)
}

// Run scales down until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	changed, stop := wake.Listen(&c.store.Changed, &c.guard.Changed, &c.survey.Market.Changed)
	defer stop()
	var fencing sync.WaitGroup
	fencing.Go(func() { c.keepFence(ctx) })
	defer fencing.Wait()
	defer c.forget()
	wake.Loop(ctx, time.Second, func(ctx context.Context) {
		if c.view.Trouble() != nil {
			c.forget()
			return
		}
		select {
		case <-changed:
			c.pass(ctx, true)
		default:
			c.pass(ctx, false)
		}
	})
}

func (c *Controller) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.memory = memory{}
}

func (c *Controller) pass(ctx context.Context, changed bool) {
	dirty := map[api.MachineName]bool{}
	c.dirty.Range(func(key, _ any) bool {
		c.dirty.Delete(key)
		dirty[key.(api.MachineName)] = true //nolint:forcetypeassert // nothing else is stored
		return true
	})
	c.mu.Lock()
	defer c.mu.Unlock()
	state, now := c.store.State(), time.Now()
	if changed || len(dirty) > 0 {
		c.generation++
	} else if now.Before(c.nextLook) {
		return
	}
	c.nextLook = now.Add(longestSleep)
	byFleet := c.observe(state, dirty, now)
	c.land(state, now)
	c.followCampaigns(state, now)
	for _, f := range records.Fleets.All(state) {
		if watches := byFleet[f.Metadata.Name]; len(watches) > 0 && exempt(state, f, now) == "" {
			if err := c.scaleDown(ctx, f, watches, now); err != nil && ctx.Err() == nil {
				slog.Warn("a scale-down was not carried out", "fleet", f.Metadata.Name, "error", err)
				c.restUntil = now.Add(longestSleep)
			}
		}
	}
}

// exempt says why a Fleet does not scale down at all, or returns "".
func exempt(state *store.State, f *api.Fleet, now time.Time) string {
	if f.Deleting() {
		return "its Fleet is being deleted"
	}
	return pool.Closed(state, f, now)
}

// lookBy has the next pass come no later than a time.
func (c *Controller) lookBy(t time.Time) {
	if t.Before(c.nextLook) {
		c.nextLook = t
	}
}
