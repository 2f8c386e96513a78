package lifecycle

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// sweepEvery is well within keepGoneFor, so a stray snapshot is found while its machine's record still vouches for it.
const sweepEvery = time.Hour

// snapshot starts a machine's snapshot, or asks how far it has come.
func (t *term) snapshot(ctx context.Context, m *api.Machine) error {
	driver, err := t.Accounts.Driver(m.Account)
	if err != nil {
		return err
	}
	known := m.Suspension.Snapshot
	var snapshot cloud.Snapshot
	if known.ID == "" {
		snapshot, err = driver.TakeSnapshot(ctx, cloud.ServerOf(m), m.Suspension.Key)
	} else {
		snapshot, err = driver.ConfirmSnapshot(ctx, cloud.SnapshotOf(m, known))
	}
	abandon := func(reason string) error {
		return t.editSuspension(ctx, m, func(m *api.Machine, now time.Time) { abandonSuspension(m, reason, now) })
	}
	switch {
	case cloud.Refused(err) && !errors.Is(err, cloud.ErrThrottled):
		return abandon(err.Error())
	case err != nil:
		return err
	case known.ID == "":
		return t.editSuspension(ctx, m, func(m *api.Machine, _ time.Time) { m.Suspension.Snapshot = snapshot.Snapshot })
	case snapshot.State == cloud.SnapshotFailed:
		return abandon(fmt.Sprintf("the cloud failed to make snapshot %s", known.ID))
	case snapshot.State != cloud.SnapshotReady:
		return errNotYet
	}
	cost, err := t.Market.SnapshotCost(ctx, m, snapshot.Snapshot)
	if err != nil {
		return fmt.Errorf("price the snapshot: %w", err)
	}
	return t.editSuspension(ctx, m, func(m *api.Machine, _ time.Time) {
		m.Suspension.Snapshot, m.Suspension.HourlyCost, m.Suspension.Confirmed = snapshot.Snapshot, cost, true
	})
}

// editSuspension changes a machine unless it has moved on while the cloud was being asked.
func (t *term) editSuspension(ctx context.Context, m *api.Machine, edit func(*api.Machine, time.Time)) error {
	return t.edit(ctx, m, func(latest *api.Machine, now time.Time) {
		if latest.Phase == m.Phase && latest.Suspension != nil && latest.Suspension.Key == m.Suspension.Key {
			edit(latest, now)
		}
	})
}

// park removes the server and the Node of a machine whose snapshot is confirmed.
func (t *term) park(ctx context.Context, m *api.Machine, j *job) error {
	if err := t.dismantle(ctx, m, j); err != nil {
		return err
	}
	j.unsure = false
	t.Presence.Forget(m.ID)
	return t.editSuspension(ctx, m, parked)
}

func hasTaint(taints []corev1.Taint, taint corev1.Taint) bool {
	return slices.ContainsFunc(taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
}

// restoreNode runs while the startup taint still keeps pods away.
func (t *term) restoreNode(ctx context.Context, m *api.Machine) error {
	nodes, added := t.View.Client.CoreV1().Nodes(), m.Suspension.Node
	node, err := nodes.Get(ctx, string(m.Name), metav1.GetOptions{})
	if err != nil {
		return err
	}
	var patch struct {
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     corev1.NodeSpec   `json:"spec"`
	}
	patch.Metadata, patch.Spec.Taints = metav1.ObjectMeta{ResourceVersion: node.ResourceVersion, Labels: added.Labels}, node.Spec.Taints
	for _, taint := range api.NodeTaints(added.Taints) {
		if !hasTaint(node.Spec.Taints, taint) {
			patch.Spec.Taints = append(patch.Spec.Taints, taint)
		}
	}
	if added.DoNotDisrupt {
		patch.Metadata.Annotations = map[string]string{api.AnnotationDoNotDisrupt: "true"}
	}
	data, err := json.Marshal(patch)
	if err != nil {
		return err
	}
	// A Node that has just registered changes often.
	if _, err := nodes.Patch(ctx, node.Name, types.MergePatchType, data, metav1.PatchOptions{}); apierrors.IsConflict(err) {
		return errNotYet
	} else if err != nil {
		return err
	}
	return t.editSuspension(ctx, m, func(m *api.Machine, _ time.Time) { m.Suspension.Restored = true })
}

// dropSnapshots deletes the snapshot on a machine's record, and any that a lost reply left beside it.
func (t *term) dropSnapshots(ctx context.Context, m *api.Machine) error {
	driver, err := t.Accounts.Driver(m.Account)
	if err != nil {
		return err
	}
	snapshots, err := driver.ListSnapshots(ctx, []api.Region{m.Region})
	if err != nil {
		return err
	}
	if known := m.Suspension.Snapshot; known.ID != "" {
		snapshots = append(snapshots, cloud.SnapshotOf(m, known))
	}
	for _, snapshot := range snapshots {
		if snapshot.Machine != m.ID {
			continue
		}
		if err := driver.DeleteSnapshot(ctx, snapshot); err != nil {
			return err
		}
	}
	return t.editSuspension(ctx, m, func(m *api.Machine, _ time.Time) { m.Suspension = nil })
}

// sweepSnapshots deletes the snapshots that a lagging list hid from dropSnapshots.
func (c *Controller) sweepSnapshots(ctx context.Context) {
	for wake.Sleep(ctx, sweepEvery) {
		for _, m := range records.Machines.All(c.Store.State()) {
			lately := func(s api.Stage) bool { return s.Phase == api.Suspending && time.Since(s.At) < keepGoneFor }
			if m.Suspension != nil || !slices.ContainsFunc(m.Stages, lately) {
				continue
			}
			if err := c.sweep(ctx, m); err != nil && ctx.Err() == nil {
				slog.Warn("cannot look for stray snapshots", "machine", m.Name, "error", err)
			}
		}
	}
}

func (c *Controller) sweep(ctx context.Context, m *api.Machine) error {
	driver, err := c.Accounts.Driver(m.Account)
	if err != nil {
		return err
	}
	snapshots, err := driver.ListSnapshots(ctx, []api.Region{m.Region})
	if err := errors.Join(err, c.Store.StillLeader()); err != nil {
		return err
	}
	// Read after the list: a suspension that begins later cannot have made what is on it.
	if latest := records.Machines.Get(c.Store.State(), m.Name); latest == nil || latest.Suspension != nil {
		return nil
	}
	for _, snapshot := range snapshots {
		if snapshot.Machine == m.ID {
			err = errors.Join(err, driver.DeleteSnapshot(ctx, snapshot))
		}
	}
	return err
}
