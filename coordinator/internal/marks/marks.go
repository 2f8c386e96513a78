// Package marks brings a Fleet's labels and taints to the nodes that it already has.
//
// It changes only what the Fleet had put there, which a machine's record remembers.
package marks

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// batch is how many nodes are changed before that is recorded.
const batch = 100

// Controller runs on the leader.
type Controller struct {
	Store *store.Store
	View  *kube.View
}

// Run keeps the nodes in step until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	wake.Loop(ctx, 10*time.Second, c.pass, &c.Store.Changed)
}

func (c *Controller) pass(ctx context.Context) {
	state, changed := c.Store.State(), map[*api.Machine]api.Marks{}
	for _, m := range records.Machines.All(state) {
		fleet := records.Fleets.Get(state, m.Fleet)
		if fleet == nil || m.Phase != api.Ready || len(changed) == batch {
			continue
		}
		from, to := m.Template.Marks, fleet.Spec.Template.Marks
		if maps.Equal(from.Labels, to.Labels) && slices.Equal(from.Taints, to.Taints) || c.View.NodeOf(m) == nil {
			continue
		}
		if err := Change(ctx, c.View.Client, c.View.NodeOf(m), from, to); err != nil {
			slog.Warn("will try again to change a node's labels and taints", "machine", m.Name, "error", err)
			continue
		}
		changed[m] = to
	}
	err := c.Store.Update(ctx, func(tx *store.Tx) error {
		for m, to := range changed {
			records.EditMachine(tx, m, func(m *api.Machine) { m.Template.Marks = to })
		}
		return nil
	})
	if err != nil && ctx.Err() == nil {
		slog.Error("cannot record changed labels and taints", "error", err)
	}
}

// Change takes one set of marks off a node and puts another on. It fails if the node has changed since it was read.
func Change(ctx context.Context, client kubernetes.Interface, node *corev1.Node, from, to api.Marks) error {
	var patch struct {
		Metadata struct {
			ResourceVersion string             `json:"resourceVersion"`
			Labels          map[string]*string `json:"labels,omitempty"`
		} `json:"metadata"`
		Spec struct {
			Taints []corev1.Taint `json:"taints"`
		} `json:"spec"`
	}
	patch.Metadata.ResourceVersion, patch.Metadata.Labels = node.ResourceVersion, map[string]*string{}
	for key := range from.Labels {
		patch.Metadata.Labels[key] = nil
	}
	for key, value := range to.Labels {
		patch.Metadata.Labels[key] = &value
	}
	ours := slices.Concat(from.Taints, to.Taints)
	patch.Spec.Taints = append(slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool {
		return slices.ContainsFunc(ours, func(o api.Taint) bool { return o.Key == t.Key && o.Effect == t.Effect })
	}), api.NodeTaints(to.Taints)...)
	data, err := json.Marshal(patch)
	if err == nil {
		_, err = client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, data, metav1.PatchOptions{})
	}
	return err
}
