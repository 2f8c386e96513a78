// Package scaleup buys machines for the pods that the scheduler cannot place, and tells each pod what became of it.
package scaleup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"

	"drover.dev/drover/coordinator/internal/capacity"
	"drover.dev/drover/coordinator/internal/disruption"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/lifecycle"
	"drover.dev/drover/coordinator/internal/purchase"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
	"drover.dev/drover/pkg/planner"
	"drover.dev/drover/pkg/wake"
)

const (
	// longestBatch bounds the wait in a steady stream of new pods and workloads.
	longestBatch = 5 * time.Second
	// breath follows each plan, whose own commit asks for the next.
	breath = 25 * time.Millisecond
	// lookAgain is how often pods are planned again when nothing has been seen to change. It is also how long a change
	// among the nodes alone may go unanswered while no machine is on its way.
	lookAgain = 3 * time.Second
)

// Controller runs on the leader.
type Controller struct {
	Store  *store.Store
	Survey *capacity.Survey
	Guard  *disruption.Guard

	verdicts atomic.Pointer[verdicts]
}

// Run buys until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	defer c.verdicts.Store(nil)
	view := c.Survey.View
	events := view.Recorder(ctx)
	news, stopNews := wake.Listen(&view.PendingChanged, &c.Store.Changed, &c.Survey.Market.Changed, &c.Survey.Images.Changed)
	defer stopNews()
	reports, stopReports := wake.Listen(&view.NodesChanged)
	defer stopReports()
	for ctx.Err() == nil {
		if len(view.Pending()) == 0 && !capacity.Outstanding(c.Store.State()) {
			c.verdicts.Store(nil)
		} else {
			c.gather(ctx)
			start := time.Now()
			if err := c.pass(ctx, events); err != nil && ctx.Err() == nil {
				slog.Warn("the plan was not carried out", "error", err)
			}
			// Resting as long as the plan took keeps a storm of changes from taking a whole core.
			wake.Sleep(ctx, max(time.Since(start), breath))
		}
		// Nodes report all the time, and one impossible pod must not have the cluster planned for each report.
		nodes := reports
		if !capacity.Outstanding(c.Store.State()) {
			nodes = nil
		}
		select {
		case <-ctx.Done():
		case <-news:
		case <-nodes:
		case <-time.After(lookAgain):
		}
	}
}

func (c *Controller) pass(ctx context.Context, events record.EventRecorder) error {
	if sighted := c.Survey.View.Trouble() == nil; !sighted || !c.Survey.Market.Loaded(c.Store.State()) {
		return nil
	}
	if err := c.giveUp(ctx); err != nil {
		return err
	}
	state, now := c.Store.State(), time.Now()
	outlook := c.Survey.Outlook(state, now)
	c.allowForLookups(outlook)
	plan := purchase.Plan(state, outlook.Input)
	var done outcome
	err := c.Store.Update(ctx, func(tx *store.Tx) error {
		if len(plan.Machines) > 0 && overtaken(state, tx.State) {
			return errOvertaken
		}
		done = carryOut(tx, plan, now)
		outlook.Record(tx, done.places, done.bought)
		return nil
	})
	if errors.Is(err, errOvertaken) {
		// The commit that overtakes the plan brings another pass.
		return nil
	}
	if err != nil {
		return err
	}
	for _, m := range done.bought {
		slog.Info("buying", "machine", m.Name, "type", m.InstanceType, "zone", m.Zone, "hourlyCost", m.HourlyCost, "reason", m.Reason)
	}
	latest := judge(c.Store.State(), outlook, done, plan.Notes)
	latest.announce(events, c.verdicts.Swap(latest))
	return nil
}

var errOvertaken = errors.New("the plan is out of date")

// overtaken reports whether room that a plan did not count has been bought since, or is just about to be.
func overtaken(planned, latest *store.State) bool {
	return slices.ContainsFunc(records.Machines.All(latest), func(m *api.Machine) bool {
		return records.Machines.Get(planned, m.Name) == nil || m.WantsSuccessor() && m.Replacement.Waiting == ""
	})
}

// allowForLookups holds back the pods whose images are being looked up. Those with a promise keep it meanwhile, or a
// new leader, which knows no images, would buy amd64 for the pods of a booting Arm machine.
func (c *Controller) allowForLookups(outlook *capacity.Outlook) {
	outlook.Pods = slices.DeleteFunc(outlook.Pods, c.Survey.Images.Asking)
	trusted, known := map[*corev1.Pod]api.Arch{}, outlook.Images
	for _, node := range outlook.Nodes {
		for _, pod := range node.Promised {
			if c.Survey.Images.Asking(pod) {
				trusted[pod] = api.Arch(node.Labels[corev1.LabelArchStable])
			}
		}
	}
	outlook.Images = func(pod *corev1.Pod) planner.Images {
		if arch, ok := trusted[pod]; ok {
			return planner.Images{Archs: []api.Arch{arch}}
		}
		return known(pod)
	}
}

// gather waits for the end of a burst, which is cheaper to buy for at once. Meanwhile the registries are asked.
func (c *Controller) gather(ctx context.Context) {
	for end := time.Now().Add(longestBatch); ; {
		for _, pod := range c.Survey.View.Pending() {
			c.Survey.Images.Asking(pod)
		}
		wait := min(time.Until(c.Survey.View.QuietAt()), time.Until(end))
		if wait <= 0 || !wake.Sleep(ctx, wait) {
			return
		}
	}
}

// giveUp fails the empty machines that pods have waited for until the deadline, so that others are bought in their place.
func (c *Controller) giveUp(ctx context.Context) error {
	state, now, view := c.Store.State(), time.Now(), c.Survey.View
	for _, m := range records.Running(state) {
		node := view.NodeOf(m)
		if m.SelfManaged() || m.Phase != api.Ready || m.Resumes > 0 || now.Before(m.JoinBy) || !kube.NodeReady(node) || !capacity.Awaited(state, m) {
			continue
		}
		lack := capacity.Lacks(m, node)
		if lack == "" || slices.ContainsFunc(view.PodsOn(m.Name), drain.Movable) || len(c.Guard.LocalVolumes(m.Name)) > 0 {
			continue
		}
		removal := api.Removal{Reason: fmt.Sprintf("not usable after %s: %s", api.Duration(m.JoinBy.Sub(m.Started())), lack), Failed: true}
		if err := c.Store.Update(ctx, func(tx *store.Tx) error {
			records.EditMachine(tx, m, func(m *api.Machine) { lifecycle.Remove(m, removal, now) })
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// outcome is a plan as far as it was carried out.
type outcome struct {
	bought   []*api.Machine
	places   map[api.MachineName][]*corev1.Pod
	unplaced []planner.Unplaced
}

// carryOut passes over an order that the latest records refuse, so that it holds up no other.
func carryOut(tx *store.Tx, plan planner.Plan, now time.Time) outcome {
	done := outcome{places: map[api.MachineName][]*corev1.Pod{}, unplaced: slices.Clone(plan.Unplaced)}
	maps.Copy(done.places, plan.Placed)
	if len(plan.Machines) == 0 {
		return done
	}
	buyer := purchase.NewBuyer(tx, now)
	for _, wanted := range plan.Machines {
		m, err := buyer.Buy(purchase.Order{Fleet: wanted.Fleet, Offer: *wanted.Offer, Reason: reasonFor(wanted.Pods), Pods: wanted.Pods})
		if err == nil {
			done.bought, done.places[m.Name] = append(done.bought, m), wanted.Pods
			continue
		}
		for _, pod := range wanted.Pods {
			done.unplaced = append(done.unplaced, planner.Unplaced{Pod: pod, Reason: err.Error()})
		}
	}
	return done
}

func reasonFor(pods []*corev1.Pod) string {
	first := planner.Workload(pods[0])
	switch {
	case len(pods) == 1:
		return "for 1 pod of " + first
	case slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return planner.Workload(pod) != first }):
		return fmt.Sprintf("for %d pods of %s and other workloads", len(pods), first)
	}
	return fmt.Sprintf("for %d pods of %s", len(pods), first)
}
