// Package handover puts the pods that a machine was bought for on its node, and then opens the node to the scheduler.
//
// The scheduler does not know the plan, and left to itself it strands enough of a tight one to undo the saving. So pods
// are bound while the startup taint keeps others off, each checked again against the real Node. The same goes for
// the nodes that a consolidation has fenced off.
package handover

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"drover.dev/drover/coordinator/internal/capacity"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
	"drover.dev/drover/pkg/planner"
	"drover.dev/drover/pkg/wake"
)

// Controller runs on the leader.
type Controller struct {
	Store  *store.Store
	Survey *capacity.Survey
}

// Run hands nodes over until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	view := c.Survey.View
	events := view.Recorder(ctx)
	wake.Loop(ctx, 5*time.Second, func(ctx context.Context) {
		// Pods change all the time, and matter only while a node is being handed over.
		busy, idle := context.WithCancel(ctx)
		defer idle()
		b := &binder{view: view, events: events, declined: map[types.UID]bool{}}
		wake.Loop(busy, time.Second, func(ctx context.Context) {
			if !c.pass(ctx, b) {
				idle()
			}
		}, &c.Store.Changed, &view.NodesChanged, &view.PodsChanged)
	}, &c.Store.Changed, &view.NodesChanged)
}

// pass reports whether any node is still being handed over.
func (c *Controller) pass(ctx context.Context, b *binder) bool {
	view := c.Survey.View
	if view.Trouble() != nil {
		return false
	}
	if err := c.Survey.Learn(ctx, c.Store); err != nil && ctx.Err() == nil {
		slog.Warn("cannot record what new nodes offer", "error", err)
	}
	// Until the view shows the last bindings, it shows room that is taken.
	if b.unseen(time.Now()) {
		return true
	}
	state, now := c.Store.State(), time.Now()
	held := slices.DeleteFunc(records.Running(state), func(m *api.Machine) bool {
		node := view.NodeOf(m)
		return m.Phase != api.Ready || node == nil || !kube.HasTaint(node, api.StartupTaint) && (!kube.HasTaint(node, api.FenceTaint) || !capacity.Awaited(state, m))
	})
	if len(held) == 0 {
		return false
	}
	in := c.Survey.Promised(state, now)
	var bindings []binding
	for _, m := range held {
		i := slices.IndexFunc(in.Nodes, func(n planner.Node) bool { return n.Name == string(m.Name) })
		node := view.NodeOf(m)
		if i < 0 || node == nil {
			continue
		}
		if fit := c.bindable(in, i, node, b); len(fit) > 0 {
			for _, pod := range fit {
				bindings = append(bindings, binding{pod: pod, node: m.Name})
			}
		} else if reason := c.facts(state, in, in.Nodes[i], m, node, now).hold(); reason != "" {
			slog.Debug("the startup taint stays for now", "machine", m.Name, "waitingFor", reason)
		} else if err := c.lift(ctx, node); err != nil && ctx.Err() == nil {
			slog.Debug("the startup taint stays for now", "machine", m.Name, "error", err)
		}
	}
	b.bind(ctx, bindings)
	return true
}

// bindable returns the pods promised to in.Nodes[i] that may be bound to the node as it really is.
func (c *Controller) bindable(in planner.Input, i int, node *corev1.Node, b *binder) []*corev1.Pod {
	promised := in.Nodes[i]
	pods := slices.DeleteFunc(slices.Clone(promised.Promised), func(pod *corev1.Pod) bool {
		return !kube.Unschedulable(pod) || b.declined[pod.UID] || planner.NeedsScheduler(pod, in.Storage) != ""
	})
	if len(pods) == 0 || !in.Scheduling.Binds() || promised.Closed || !kube.NodeReady(node) {
		return nil
	}
	open := *node
	open.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool { return isStartupTaint(t) || t.Key == api.FenceTaint.Key })
	in.Nodes = slices.Clone(in.Nodes)
	in.Nodes[i] = planner.Node{Node: &open, Pods: promised.Pods}
	fit, _ := planner.Admit(in, api.MachineName(node.Name), pods)
	return fit
}

func (c *Controller) facts(state *store.State, in planner.Input, promised planner.Node, m *api.Machine, node *corev1.Node, now time.Time) facts {
	f := facts{
		age: now.Sub(m.Since()), overdue: !now.Before(capacity.Deadline(m)),
		lacking: capacity.Lacks(m, node) != "", tainted: capacity.Tainted(m, node) != "",
	}
	for _, daemon := range in.Daemons {
		if !awaits(promised, daemon) {
			continue
		}
		if tolerates(daemon, []corev1.Taint{api.StartupTaint}) {
			f.daemonsComing = true
		} else {
			f.daemonsShutOut = true
		}
	}
	for _, pod := range promised.Promised {
		exists := kube.Unschedulable(pod) && !c.Survey.Images.Asking(pod)
		f.podsLeft = f.podsLeft || exists
		f.podsComing = f.podsComing || !exists && planner.NeedsScheduler(pod, in.Storage) == ""
	}
	if capacity.SharesMove(state, m) {
		f.podsComing = f.podsComing || slices.ContainsFunc(promised.Pods, func(pod *corev1.Pod) bool { return capacity.IsStandIn(pod, promised) })
	}
	f.podsComing = f.podsComing && in.Scheduling.Binds()
	f.peersBooting = c.peersBooting(in, promised)
	return f
}

// awaits reports whether a daemon is going to run on the node, once that has lost its startup taints, and is not there yet.
func awaits(node planner.Node, daemon *corev1.Pod) bool {
	selected, _ := nodeaffinity.GetRequiredNodeAffinity(daemon).Match(node.Node) // a bad selector selects nothing
	there := func(pod *corev1.Pod) bool {
		return drain.Daemon(pod) && planner.Workload(pod) == planner.Workload(daemon)
	}
	return selected && tolerates(daemon, node.Spec.Taints) && !slices.ContainsFunc(node.Pods, there)
}

func tolerates(pod *corev1.Pod, taints []corev1.Taint) bool {
	_, found := helpers.FindMatchingUntoleratedTaint(klog.Background(), taints, pod.Spec.Tolerations,
		func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }, true)
	return !found
}

func (c *Controller) peersBooting(in planner.Input, node planner.Node) bool {
	spreading := map[capacity.Kind]bool{}
	for _, pod := range node.Promised {
		if slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, func(c corev1.TopologySpreadConstraint) bool { return c.WhenUnsatisfiable == corev1.DoNotSchedule }) {
			spreading[capacity.KindOf(pod)] = true
		}
	}
	return len(spreading) > 0 && slices.ContainsFunc(in.Nodes, func(other planner.Node) bool {
		return len(other.Promised) > 0 && c.Survey.View.Node(api.MachineName(other.Name)) == nil &&
			slices.ContainsFunc(other.Promised, func(pod *corev1.Pod) bool { return spreading[capacity.KindOf(pod)] })
	})
}

func isStartupTaint(t corev1.Taint) bool { return t.Key == api.StartupTaint.Key }

// lift fails if the taints have moved since the view saw them; the change that moved them brings another pass.
func (c *Controller) lift(ctx context.Context, node *corev1.Node) error {
	i := slices.IndexFunc(node.Spec.Taints, isStartupTaint)
	if i < 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTime)
	defer cancel()
	patch := fmt.Appendf(nil, `[{"op":"test","path":"/spec/taints/%[1]d/key","value":%q},{"op":"remove","path":"/spec/taints/%[1]d"}]`, i, api.StartupTaint.Key)
	_, err := c.Survey.View.Client.CoreV1().Nodes().Patch(ctx, node.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
	return err
}
