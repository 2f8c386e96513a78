package lifecycle

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"drover.dev/drover/coordinator/internal/accounts"
	"drover.dev/drover/coordinator/internal/capacity"
	"drover.dev/drover/coordinator/internal/disruption"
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
	// keepOwnGoneFor is longer, because a self-managed host uninstalls only if it finds its record Deleted.
	keepOwnGoneFor = 30 * 24 * time.Hour
	// actionTime bounds one try.
	actionTime = 5 * time.Minute
	// No cloud takes creates faster, and the machines would all come to enrol in the same moment.
	createsPerSecond, createsAtOnce = 50, 250
)

var (
	retryPause = wake.Backoff{First: time.Second, Longest: 30 * time.Second}
	// errNotYet is no failure: the action is repeated, ever more slowly, until what it waits for has happened.
	errNotYet = errors.New("not yet")
)

// Controller runs on the leader.
type Controller struct {
	Store    *store.Store
	View     *kube.View
	Presence *presence.Board
	Accounts *accounts.Accounts
	Market   *market.Market
	Desk     *enrol.Desk
	Drainer  *drain.Drainer
	Guard    *disruption.Guard
	Survey   *capacity.Survey
	// HoldEvictions reports whether a cordoned machine's first eviction has to wait.
	HoldEvictions func(*api.Machine) bool
}

// term is the controller's memory for one spell as leader.
type term struct {
	*Controller
	// inherited holds the machines from before the term, for which any call may already have been made.
	inherited   map[api.MachineID]bool
	seeingSince time.Time
	// stillOpen holds the starting times of the drains that have a node yet to cordon.
	stillOpen map[int64]bool
	working   sync.WaitGroup
	done      wake.Signal
	creates   *rate.Limiter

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
	t := &term{Controller: c, jobs: map[api.MachineID]*job{}, inherited: map[api.MachineID]bool{}, creates: rate.NewLimiter(createsPerSecond, createsAtOnce)}
	for _, m := range records.Running(c.Store.State()) {
		t.inherited[m.ID] = true
	}
	defer t.working.Wait()
	t.working.Go(func() { c.sweepSnapshots(ctx) })
	wake.Loop(ctx, time.Second, t.pass, &c.Store.Changed, &c.View.NodesChanged, &c.Presence.Progressed, &t.done)
}

func (t *term) next(s *store.State, m *api.Machine, now time.Time) Step {
	if !m.Phase.Running() {
		return Step{}
	}
	f := Facts{Node: t.View.NodeOf(m), Agent: t.Presence.Of(m.ID, now), SeeingSince: t.seeingSince}
	if fleet := records.Fleets.Get(s, m.Fleet); fleet != nil {
		f.Compensate = fleet.Spec.Spot.Compensates()
	}
	if m.Phase == api.Draining {
		f.FellowsOpen, f.LocalVolumes = t.stillOpen[m.Removal.At.UnixNano()], t.Guard.LocalVolumes(m.Name)
		f.FellowsOpen = f.FellowsOpen || !m.Removal.Evicting && t.HoldEvictions(m)
		for _, pod := range t.View.PodsOn(m.Name) {
			for _, volume := range pod.Spec.Volumes {
				if drain.Daemon(pod) && (volume.PersistentVolumeClaim != nil || volume.Ephemeral != nil) {
					f.DaemonClaims++
				}
			}
		}
	}
	return Next(m, f, now)
}

// findOpen looks for the machines that leave together, so that no pod is moved from one of them to another.
func (t *term) findOpen(machines []*api.Machine) {
	t.stillOpen = map[int64]bool{}
	for _, m := range machines {
		if m.Phase != api.Draining {
			continue
		}
		if node := t.View.NodeOf(m); node != nil && !node.Spec.Unschedulable {
			t.stillOpen[m.Removal.At.UnixNano()] = true
		}
	}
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
	state := t.Store.State()
	machines := records.Machines.All(state)
	t.findOpen(machines)
	for _, m := range machines {
		switch step := t.next(state, m, now); {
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
			record(tx, m, func(m *api.Machine) {
				// Decided again, because the record may have changed since it was read.
				for step := t.next(tx.State, m, now); step.Change != nil; step = t.next(tx.State, m, now) {
					step.Change(m)
				}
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
	kept := 0
	return slices.DeleteFunc(gone, func(m *api.Machine) bool {
		if m.SelfManaged() {
			return now.Sub(m.Since()) <= keepOwnGoneFor
		}
		kept++
		return kept <= keepGoneMost && now.Sub(m.Since()) <= keepGoneFor
	})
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
	// A successor does not queue, as its predecessor may be under notice.
	if action == Create && len(m.Replaces) == 0 && !t.creates.Allow() {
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
	} else if !errors.Is(err, errNotYet) {
		trouble = string(j.action) + ": " + err.Error()
		slog.Warn("will try again", "machine", m.Name, "action", j.action, "error", err)
	}
	// Even a success is not repeated at once: the view may not show its effect yet.
	j.running, j.notUntil = false, time.Now().Add(retryPause.After(j.failures))
	t.Presence.SetTrouble(m.ID, trouble)
	t.done.Notify()
}
