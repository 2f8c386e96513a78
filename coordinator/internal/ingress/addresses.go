package ingress

import (
	"context"
	"encoding/json"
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

// A kubelet that leaves its Node's addresses to a cloud provider registers with this taint and this annotation.
const (
	UninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"
	ProvidedNodeIP     = "alpha.kubernetes.io/provided-node-ip"
)

// Addresser is the cloud provider of Drover's Nodes. It runs on the leader.
type Addresser struct {
	Store *store.Store
	View  *kube.View
}

// Run works until ctx ends.
func (a *Addresser) Run(ctx context.Context) {
	wake.Loop(ctx, 5*time.Second, func(ctx context.Context) {
		for _, m := range records.Running(a.Store.State()) {
			if node := a.View.NodeOf(m); node != nil {
				if err := a.initialize(ctx, m, node); err != nil && ctx.Err() == nil {
					slog.Debug("the Node's addresses stay for now", "machine", m.Name, "error", err)
				}
			}
		}
	}, &a.Store.Changed, &a.View.NodesChanged)
}

// initialize lifts the taint first, as pods have no need to wait for the address.
func (a *Addresser) initialize(ctx context.Context, m *api.Machine, node *corev1.Node) error {
	if i := slices.IndexFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == UninitializedTaint }); i >= 0 {
		// This fails if the taints have moved; the change that moved them brings another pass.
		patch := fmt.Appendf(nil, `[{"op":"test","path":"/spec/taints/%[1]d/key","value":%q},{"op":"remove","path":"/spec/taints/%[1]d"}]`, i, UninitializedTaint)
		if _, err := a.View.Client.CoreV1().Nodes().Patch(ctx, node.Name, types.JSONPatchType, patch, metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	external := corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: m.Server.PublicIP.String()}
	// Any other kubelet would take the address off again, and this one adds its own only while there are none.
	if node.Annotations[ProvidedNodeIP] == "" || len(node.Status.Addresses) == 0 || !m.Server.PublicIP.IsValid() || slices.Contains(node.Status.Addresses, external) {
		return nil
	}
	others := slices.DeleteFunc(slices.Clone(node.Status.Addresses), func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeExternalIP })
	addresses, err := json.Marshal(append(others, external))
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"status":{"addresses":%s}}`, node.UID, addresses)
	_, err = a.View.Client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}
