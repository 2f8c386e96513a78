package rollout

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"drover.dev/drover/coordinator/internal/lifecycle"
	"drover.dev/drover/coordinator/internal/notify"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// Run moves updates along. It runs on the leader.
func (s *Service) Run(ctx context.Context) {
	wake.Loop(ctx, 10*time.Second, func(ctx context.Context) {
		if len(records.Updates.All(s.Store.State())) == 0 || s.View.Trouble() != nil {
			return
		}
		err := s.Store.Update(ctx, func(tx *store.Tx) error {
			for _, u := range records.Updates.All(tx.State) {
				s.advance(tx, u, time.Now())
			}
			return nil
		})
		if err != nil && ctx.Err() == nil {
			slog.Error("cannot record the progress of updates", "error", err)
		}
	}, &s.Store.Changed, &s.View.NodesChanged, &s.Guard.Changed)
}

func (s *Service) advance(tx *store.Tx, u *api.Update, now time.Time) {
	if _, err := findFleet(tx.State, u.Fleet); err != nil {
		records.Updates.Delete(tx, u.Fleet)
		return
	}
	if u.State != api.UpdateRunning && u.State != api.UpdateHalted {
		return
	}
	switch p := s.survey(tx.State, u, now); {
	case p.Updated == p.Total:
		enter(tx, u, api.UpdateDone, "", now)
	case u.State == api.UpdateHalted:
		if p.provenAt.After(u.Since) {
			enter(tx, u, api.UpdateRunning, "", now)
		}
	case p.calledOff != nil:
		enter(tx, u, api.UpdateHalted, fmt.Sprintf("machine %s was not updated: %s. Try again with %s, or go back with %s",
			p.calledOff.Name, p.calledOff.CalledOff.Reason, command(u.Fleet, api.ResumeUpdate), command(u.Fleet, api.RollBackUpdate)), now)
	default:
		for _, m := range p.next {
			records.EditMachine(tx, m, func(m *api.Machine) { s.begin(m, u.To, now) })
		}
	}
}

func (s *Service) begin(m *api.Machine, to api.Revision, now time.Time) {
	if !s.inPlace(m) {
		lifecycle.Renew(m, api.ForUpdate, "replaced by an update", true, now)
		return
	}
	lifecycle.Remove(m, api.Removal{
		Reason: "upgrading to " + to.KubernetesVersion, Then: api.ThenUpgrade, UpgradeTo: to.KubernetesVersion, Voluntary: true, Patient: true,
	}, now)
}

func enter(tx *store.Tx, u *api.Update, state api.UpdateState, message string, now time.Time) {
	records.Updates.Edit(tx, u.Fleet, func(u *api.Update) { u.State, u.Since, u.Message = state, now, message })
	slog.Info("update", "fleet", u.Fleet, "state", state, "message", message)
	if state == api.UpdateHalted {
		notify.Post(tx, notify.Key(fmt.Sprint("update-halted/", u.Fleet, now.UnixNano())), api.Notification{
			Severity: api.SeverityFailure, Fleet: u.Fleet, Subject: fmt.Sprintf("The update of %s has halted", u.Fleet), Message: message,
		}, now)
	}
}
