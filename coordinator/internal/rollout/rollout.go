// Package rollout brings a Fleet's machines to a new Kubernetes version, image or template.
//
// It decides which machine is next. Replacing it, or upgrading it in place, is package lifecycle's work.
package rollout

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"drover.dev/drover/coordinator/internal/accounts"
	"drover.dev/drover/coordinator/internal/disruption"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/presence"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

// Service starts, steers and describes updates.
type Service struct {
	Store    *store.Store
	View     *kube.View
	Guard    *disruption.Guard
	Presence *presence.Board
	Accounts *accounts.Accounts
	// Check refuses a Fleet that could not be applied.
	Check func(context.Context, *api.Fleet) error
}

func same(a, b api.Revision) bool { return equality.Semantic.DeepEqual(a, b) }

// revisionOf returns what a Fleet's new machines get. A nil Fleet stands for the self-managed machines.
func revisionOf(s *store.State, f *api.Fleet) api.Revision {
	if f == nil {
		return api.Revision{KubernetesVersion: records.KubernetesVersion(s, nil)}
	}
	return api.RevisionOf(records.KubernetesVersion(s, f), &f.Spec.Template)
}

func revisionOn(m *api.Machine) api.Revision {
	if m.SelfManaged() {
		return api.Revision{KubernetesVersion: m.KubernetesVersion}
	}
	return api.RevisionOf(m.KubernetesVersion, &m.Template)
}

// members returns the machines that an update is about. A suspended one keeps its disk as it is.
func members(s *store.State, name api.FleetName) []*api.Machine {
	if name == api.SelfManagedFleet {
		name = ""
	}
	return slices.DeleteFunc(records.Running(s), func(m *api.Machine) bool {
		return m.Fleet != name || m.Role != api.Worker || m.Phase == api.Deleting || m.Phase == api.Suspending
	})
}

func conflict(format string, args ...any) error {
	return api.Errorf(http.StatusConflict, format, args...)
}

// command returns how an operator gives an update an order.
func command(name api.FleetName, order api.UpdateOrder) string {
	if name == api.SelfManagedFleet {
		name = "--self-managed"
	}
	return fmt.Sprintf("`drover fleets update %s --%s`", name, order)
}

// Admit refuses an edit of a Fleet that would cross its update, or give it a version that the cluster cannot run.
// old is nil for a new Fleet.
func (s *Service) Admit(state *store.State, old, f *api.Fleet) error {
	name, to := f.Metadata.Name, revisionOf(state, f)
	if u := records.Updates.Get(state, name); u != nil && !u.State.Over() && !same(to, u.To) {
		return conflict("Fleet %s is being updated, so its Kubernetes version and server template cannot change: wait, or run %s or %s",
			name, command(name, api.RollBackUpdate), command(name, api.CancelUpdate))
	}
	if version := f.Spec.KubernetesVersion; version != "" && (old == nil || old.Spec.KubernetesVersion != version) {
		return checkSkew("spec.kubernetesVersion", version, s.View.Version())
	}
	return nil
}

// Annotate shows an update in its Fleet's status.
func (s *Service) Annotate(state *store.State, f *api.Fleet) {
	stored := records.Updates.Get(state, f.Metadata.Name)
	if stored == nil || stored.State.Over() || f.Deleting() {
		return
	}
	u := s.describe(state, stored)
	if f.Status.State = api.FleetUpdating; u.State == api.UpdateHalted {
		f.Status.State = api.FleetFailed
	}
	if f.Status.Message = fmt.Sprintf("update %s, %d of %d machines done", u.State, u.Updated, u.Total); u.Message != "" {
		f.Status.Message += ": " + u.Message
	}
}
