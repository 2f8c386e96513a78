// Package netpolicy has the cluster's network policies enforced on every node, and says so where they are not.
//
// The enforcing is kube-network-policies' work, as the DaemonSet of deploy/network-policy.yaml.
package netpolicy

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	listers "k8s.io/client-go/listers/networking/v1"
	"k8s.io/client-go/tools/record"

	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/presence"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

const (
	// Label brings the enforcer to a node. It is never taken off: a stopped enforcer would leave its rules behind.
	Label = "drover.dev/network-policy"
	// Reason is that of the Events.
	Reason = "NetworkPolicyNotEnforced"

	// grace is how long an enforcer may take to start before an Event says that it has not.
	grace = time.Minute
	// repeat is under the hour for which a cluster keeps an Event.
	repeat = 30 * time.Minute
)

// The wish is stored, so that a new leader that has not read the cluster yet does not open a node.
const wishes store.Table[string, bool] = "network-policy"

const only = "wanted"

// Wanted reports whether the cluster has policies that Drover must have enforced.
func Wanted(s *store.State) bool { return wishes.Get(s, only) != nil }

// Controller runs on the leader.
type Controller struct {
	// WantedChanged is called when Wanted has changed.
	WantedChanged func()

	store    *store.Store
	view     *kube.View
	presence *presence.Board
	policies listers.NetworkPolicyLister
	changed  wake.Signal
	// due holds when an Event is next due, for each node or policy in trouble.
	due map[corev1.ObjectReference]notice
}

// New adds the policies to a view that has not been Run.
func New(s *store.Store, view *kube.View, board *presence.Board) (*Controller, error) {
	informer := view.Informers.Networking().V1().NetworkPolicies()
	c := &Controller{store: s, view: view, presence: board, policies: informer.Lister()}
	_, err := informer.Informer().AddEventHandler(kube.OnChange(func(*networkingv1.NetworkPolicy) { c.changed.Notify() }))
	return c, err
}

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	recorder := c.view.Recorder(ctx)
	wake.Loop(ctx, 15*time.Second, func(ctx context.Context) {
		if err := c.pass(ctx, recorder); err != nil && ctx.Err() == nil {
			slog.Warn("cannot have network policies enforced; will try again", "error", err)
		}
	}, &c.changed, &c.view.NodesChanged, &c.presence.Changed)
}

func (c *Controller) pass(ctx context.Context, recorder record.EventRecorder) error {
	if c.view.Trouble() != nil {
		return nil //nolint:nilerr // the view reports its own trouble
	}
	policies, err := c.policies.List(labels.Everything())
	// Calico enforces them itself.
	wanted := len(policies) > 0 && records.ClusterOf(c.store.State()).Network.CNI != api.Calico
	if err := errors.Join(err, c.record(ctx, wanted)); err != nil || !wanted {
		c.due = nil
		return err
	}
	state, now := c.store.State(), time.Now()
	events := &events{recorder: recorder, now: now, before: c.due, due: map[corev1.ObjectReference]notice{}}
	var open []string
	for _, node := range c.view.Nodes() {
		policy, trouble := c.enforcement(state, node, now)
		if policy == agentapi.PolicyWaiting && node.Labels[Label] == "" {
			patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: "enforce"}}}`, Label)
			_, patchErr := c.view.Client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
			err = errors.Join(err, patchErr)
		}
		if trouble != "" && events.warn(corev1.ObjectReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}, trouble, policy == agentapi.PolicyWaiting) {
			open = append(open, fmt.Sprintf("node %s: %s", node.Name, trouble))
		}
	}
	for _, p := range policies {
		if len(open) > 0 {
			about := corev1.ObjectReference{APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicy", Namespace: p.Namespace, Name: p.Name, UID: p.UID}
			events.warn(about, fmt.Sprintf("On %d of the nodes, such as %s", len(open), open[0]), false)
		}
	}
	c.due = events.due
	return err
}

func (c *Controller) record(ctx context.Context, wanted bool) error {
	if wanted == Wanted(c.store.State()) {
		return nil
	}
	defer c.WantedChanged()
	return c.store.Update(ctx, func(tx *store.Tx) error {
		if wishes.Delete(tx, only); wanted {
			wishes.Put(tx, only, &wanted)
		}
		return nil
	})
}

func (c *Controller) enforcement(s *store.State, node *corev1.Node, now time.Time) (state agentapi.PolicyState, trouble string) {
	m := records.Machines.Get(s, api.MachineName(node.Name))
	if m == nil {
		return "", "NetworkPolicy is not enforced: the node runs no Drover agent: adopt it with `drover tokens create --role adopt`"
	}
	state = c.presence.Of(m.ID, now).Policy
	return state, state.Trouble()
}
