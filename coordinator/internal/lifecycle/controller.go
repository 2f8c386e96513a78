package lifecycle

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"drover.dev/drover/coordinator/internal/accounts"
	"drover.dev/drover/coordinator/internal/enrol"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/market"
	"drover.dev/drover/coordinator/internal/presence"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
	"drover.dev/drover/pkg/wake"
)

const (
	// Records of machines that are gone are kept for the operator to look at, within these bounds.
	keepGoneFor  = 24 * time.Hour
	keepGoneMost = 500
	// actionTime bounds one try.
	actionTime = 5 * time.Minute
)

var retryPause = wake.Backoff{First: time.Second, Longest: 30 * time.Second}

// Controller runs on the leader.
type Controller struct {
	Store    *store.Store
	View     *kube.View
	Presence *presence.Board
	Accounts *accounts.Accounts
	Market   *market.Market
	Desk     *enrol.Desk
	Drainer  *drain.Drainer
	Gates    []Gate
}

// term is the controller's memory for one spell as leader.
type term struct {
	*Controller
	// inherited holds the machines from before the term, for which any call may already have been made.
	inherited   map[api.MachineID]bool
	seeingSince time.Time
	working     sync.WaitGroup
	done        wake.Signal

	mu   sync.Mutex
	jobs map[api.MachineID]*job
}

// job is the work on one machine. There is one at a time, so that a delete cannot overtake a create.
type job struct {
	running  bool
	action   Action
	failures int
	notUntil time.Time
	// unsure is set once a create call has ended without a clear answer.
	unsure bool
}

// Run drives all machines until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	t := &term{Controller: c, jobs: map[api.MachineID]*job{}, inherited: map[api.MachineID]bool{}}
	for _, m := range records.Living(c.Store.State()) {
		t.inherited[m.ID] = true
	}
	defer t.working.Wait()
	wake.Loop(ctx, time.Second, t.pass, &c.Store.Changed, &c.View.NodesChanged, &c.Presence.Changed, &t.done)
}

func (t *term) next(m *api.Machine, now time.Time) Step {
	return Next(m, Facts{Node: t.View.NodeOf(m), Agent: t.Presence.Of(m.ID, now), SeeingSince: t.seeingSince}, now)
}

func (t *term) pass(ctx context.Context) {
	now := time.Now()
	if t.View.Trouble() != nil {
		t.seeingSince = time.Time{}
	} else if t.seeingSince.IsZero() {
		t.seeingSince = now
	}
	t.advanceReplacements(ctx, now)
	var changing, gone []*api.Machine
	for _, m := range records.Machines.All(t.Store.State()) {
		switch step := t.next(m, now); {
		case m.Phase.Gone():
			gone = append(gone, m)
		case step.Change != nil:
			changing = append(changing, m)
		case step.Action != Wait:
			t.start(ctx, m, step.Action, now)
		}
	}
	gone = expired(gone, now)
	if len(changing)+len(gone) == 0 {
		return
	}
	err := t.Store.Update(ctx, func(tx *store.Tx) error {
		for _, m := range changing {
			records.EditMachine(tx, m, func(m *api.Machine) {
				// Decided again, because the record may have changed since it was read.
				for step := t.next(m, now); step.Change != nil; step = t.next(m, now) {
					step.Change(m)
				}
				slog.Info("machine", "name", m.Name, "phase", m.Phase)
			})
		}
		for _, m := range gone {
			if latest := records.Machines.Get(tx.State, m.Name); latest != nil && latest.ID == m.ID {
				records.Machines.Delete(tx, m.Name)
			}
			t.forget(m.ID)
		}
		return nil
	})
	if err != nil && ctx.Err() == nil {
		slog.Error("cannot record the machines' progress", "error", err)
	}
}

// expired returns the records that have been kept long enough.
func expired(gone []*api.Machine, now time.Time) []*api.Machine {
	slices.SortFunc(gone, func(a, b *api.Machine) int { return b.Since().Compare(a.Since()) })
	for i, m := range gone {
		if i == keepGoneMost || now.Sub(m.Since()) > keepGoneFor {
			return gone[i:]
		}
	}
	return nil
}

func (t *term) forget(id api.MachineID) {
	t.Presence.Forget(id)
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.jobs, id)
}

func (t *term) start(ctx context.Context, m *api.Machine, action Action, now time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	j := t.jobs[m.ID]
	if j == nil {
		j = &job{unsure: t.inherited[m.ID]}
		t.jobs[m.ID] = j
	}
	if j.running || j.action == action && now.Before(j.notUntil) {
		return
	}
	if j.action != action {
		j.failures = 0
	}
	j.running, j.action = true, action
	t.working.Go(func() {
		ctx, cancel := context.WithTimeout(ctx, actionTime)
		defer cancel()
		err := t.act(ctx, m, j)
		t.finished(m, j, err)
	})
}

func (t *term) finished(m *api.Machine, j *job, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	trouble := ""
	if j.failures++; err == nil {
		j.failures = 0
	} else {
		trouble = string(j.action) + ": " + err.Error()
		slog.Warn("will try again", "machine", m.Name, "action", j.action, "error", err)
	}
	// Even a success is not repeated at once: the view may not show its effect yet.
	j.running, j.notUntil = false, time.Now().Add(retryPause.After(j.failures))
	t.Presence.SetTrouble(m.ID, trouble)
	t.done.Notify()
}
