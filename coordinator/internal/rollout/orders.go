package rollout

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"time"

	"drover.dev/drover/coordinator/internal/lifecycle"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

// findFleet returns nil, and no error, for the self-managed machines.
func findFleet(s *store.State, name api.FleetName) (f *api.Fleet, err error) {
	switch f = records.Fleets.Get(s, name); {
	case f == nil && name != api.SelfManagedFleet:
		err = api.Errorf(http.StatusNotFound, "there is no Fleet %q: see `drover fleets list`", name)
	case f != nil && f.Deleting():
		err = conflict("Fleet %s is being deleted", name)
	}
	return f, err
}

// revise makes a Fleet buy machines of a Revision.
func revise(s *store.State, f *api.Fleet, to api.Revision, now time.Time) {
	if same(revisionOf(s, f), to) {
		return
	}
	if records.KubernetesVersion(s, f) != to.KubernetesVersion {
		f.Spec.KubernetesVersion = to.KubernetesVersion
	}
	to.ApplyTo(&f.Spec.Template)
	f.Metadata.UpdateTimestamp = now
}

// aim stores an update, and has machines that are bought or joined from now on start at its goal.
func aim(tx *store.Tx, u *api.Update, now time.Time) {
	u.State, u.Since, u.Message = api.UpdateRunning, now, ""
	records.Updates.Put(tx, u.Fleet, u)
	if u.Fleet != api.SelfManagedFleet {
		records.Fleets.Edit(tx, u.Fleet, func(f *api.Fleet) { revise(tx.State, f, u.To, now) })
		return
	}
	// That is the cluster's default, which the Fleets must not follow unasked.
	cluster := *records.ClusterOf(tx.State)
	if old := cluster.Software[agentapi.ComponentKubelet]; old != u.To.KubernetesVersion {
		for _, f := range records.Fleets.All(tx.State) {
			records.Fleets.Edit(tx, f.Metadata.Name, func(f *api.Fleet) { f.Spec.KubernetesVersion = cmp.Or(f.Spec.KubernetesVersion, old) })
		}
	}
	cluster.Software = maps.Clone(cluster.Software)
	cluster.Software[agentapi.ComponentKubelet] = u.To.KubernetesVersion
	records.PutCluster(tx, &cluster)
}

// Start checks an update and begins it. Asking again for one that is under way changes nothing.
func (s *Service) Start(ctx context.Context, name api.FleetName, request api.UpdateRequest) error {
	request.Default()
	state := s.Store.State()
	f, err := findFleet(state, name)
	if err != nil {
		return err
	}
	if f == nil && request.Image != "" {
		return api.Invalid("image", "self-managed machines keep their operating system: give only a Kubernetes version")
	}
	u := &api.Update{Fleet: name, From: revisionOf(state, f), To: revisionOf(state, f)}
	u.To.KubernetesVersion, u.To.Image = cmp.Or(request.KubernetesVersion, u.To.KubernetesVersion), cmp.Or(request.Image, u.To.Image)
	last := records.Updates.Get(state, name)
	if last != nil && !last.State.Over() {
		if same(last.To, u.To) {
			return nil
		}
		return conflict("an update is under way: wait for it, or run %s or %s", command(name, api.RollBackUpdate), command(name, api.CancelUpdate))
	}
	if err := s.check(ctx, state, f, u); err != nil {
		return err
	}
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		if records.Fleets.Revision(tx.State, name) != records.Fleets.Revision(state, name) || records.Updates.Get(tx.State, name) != last {
			return conflict("Fleet %s has just been changed: run the command again", name)
		}
		aim(tx, u, time.Now())
		return nil
	})
}

// check refuses an update that could not finish. If the Fleet was edited beforehand, it takes From from a machine.
func (s *Service) check(ctx context.Context, state *store.State, f *api.Fleet, u *api.Update) error {
	if err := s.View.Trouble(); err != nil {
		return api.Errorf(http.StatusServiceUnavailable, "an update needs the cluster: %v", err)
	}
	if err := checkSkew("kubernetesVersion", u.To.KubernetesVersion, s.View.Version()); err != nil {
		return err
	}
	var replaced *api.Machine
	for _, m := range members(state, u.Fleet) {
		if same(u.From, u.To) {
			u.From = revisionOn(m)
		}
		if !same(revisionOn(m), u.To) && !s.inPlace(m) && (replaced == nil || m.CPU > replaced.CPU) {
			replaced = m
		}
	}
	if f == nil {
		return nil
	}
	revised := *f
	revise(state, &revised, u.To, time.Now())
	if err := s.Check(ctx, &revised); err != nil || replaced == nil {
		return err
	}
	return s.checkRoom(ctx, state, f, replaced)
}

func findUpdate(s *store.State, name api.FleetName) (*api.Update, error) {
	if u := records.Updates.Get(s, name); u != nil {
		return u, nil
	}
	_, err := findFleet(s, name)
	return nil, cmp.Or(err, api.Errorf(http.StatusNotFound, "there has been no update of %s: start one with `drover fleets update`", name))
}

// Order pauses, resumes, rolls back or cancels an update. Only a rollback stops the machines that are under way.
func (s *Service) Order(ctx context.Context, name api.FleetName, order api.UpdateOrder) error {
	return s.Store.Update(ctx, func(tx *store.Tx) error {
		stored, err := findUpdate(tx.State, name)
		if err != nil {
			return err
		}
		u, now := *stored, time.Now()
		if order == api.RollBackUpdate {
			return s.rollBack(tx, &u, now)
		}
		state, known := map[api.UpdateOrder]api.UpdateState{
			api.PauseUpdate: api.UpdatePaused, api.ResumeUpdate: api.UpdateRunning, api.CancelUpdate: api.UpdateCancelled,
		}[order]
		switch {
		case !known:
			return api.Invalid("order", "%q is not an order: use pause, resume, rollback or cancel", order)
		case u.State == state:
			return nil
		case u.State.Over():
			return conflict("the last update of %s is %s, so there is nothing to %s", name, u.State, order)
		case order == api.CancelUpdate:
			stop(tx, &u, "the update was cancelled", now)
		}
		u.State, u.Since, u.Message = state, now, ""
		records.Updates.Put(tx, name, &u)
		return nil
	})
}

func (s *Service) rollBack(tx *store.Tx, u *api.Update, now time.Time) error {
	// Asking twice must not roll forward again.
	if !u.RollingBack {
		u.From, u.To, u.RollingBack = u.To, u.From, true
		stop(tx, u, "the update was rolled back", now)
	}
	if err := checkSkew("kubernetesVersion", u.To.KubernetesVersion, s.View.Version()); err != nil {
		return err
	}
	aim(tx, u, now)
	return nil
}

// stop calls off the work on the machines that are under way. One whose kubelet is being changed gets the update's goal.
func stop(tx *store.Tx, u *api.Update, reason string, now time.Time) {
	for _, m := range members(tx.State, u.Fleet) {
		records.EditMachine(tx, m, func(m *api.Machine) {
			switch {
			case replacing(m):
				lifecycle.CallOffReplacement(m, reason, now)
			case upgrading(m) && m.Removal.EmptyAt.IsZero():
				_ = lifecycle.Release(m, now) // never refuses a voluntary drain
				m.CalledOff.Reason = reason
			case upgrading(m):
				m.Removal.UpgradeTo = u.To.KubernetesVersion
			}
		})
	}
}
