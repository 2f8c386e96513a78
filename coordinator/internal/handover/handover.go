// Package handover opens a new node to the scheduler once it is Ready.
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

	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// Controller runs on the leader.
type Controller struct {
	Store *store.Store
	View  *kube.View
}

// Run lifts startup taints until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	wake.Loop(ctx, 5*time.Second, func(ctx context.Context) {
		for _, m := range records.Living(c.Store.State()) {
			node := c.View.NodeOf(m)
			if m.Phase != api.Ready || node == nil || !kube.HasTaint(node, api.StartupTaint) {
				continue
			}
			if err := c.lift(ctx, node); err != nil && ctx.Err() == nil {
				slog.Debug("the startup taint stays for now", "machine", m.Name, "error", err)
			}
		}
	}, &c.Store.Changed, &c.View.NodesChanged)
}

// lift fails if the taints have moved since the view saw them; the change that moved them brings another pass.
func (c *Controller) lift(ctx context.Context, node *corev1.Node) error {
	i := slices.IndexFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == api.StartupTaint.Key })
	patch := fmt.Appendf(nil, `[{"op":"test","path":"/spec/taints/%[1]d/key","value":%q},{"op":"remove","path":"/spec/taints/%[1]d"}]`, i, api.StartupTaint.Key)
	_, err := c.View.Client.CoreV1().Nodes().Patch(ctx, node.Name, types.JSONPatchType, patch, metav1.PatchOptions{})
	return err
}
