// Package ingress lets traffic reach a Fleet's machines: it opens their ports, keeps the Ready ones behind the Fleet's
// load balancers, and shows their public addresses on their Nodes.
//
// A cloud's own controller would do the last two, but it ignores Nodes that have Drover's provider ID.
package ingress

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"drover.dev/drover/coordinator/internal/accounts"
	"drover.dev/drover/coordinator/internal/notify"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

const (
	// taskTime bounds one try. It is above the five minutes for which GCP commonly lets connections drain.
	taskTime = 8 * time.Minute
	// failuresToTell is when a task that keeps failing is no longer taken for a hiccup.
	failuresToTell = 6
)

var retryPause = wake.Backoff{First: time.Second, Longest: time.Minute}

// Controller runs on the leader.
type Controller struct {
	Store    *store.Store
	Accounts *accounts.Accounts
}

// task brings one thing in a cloud to a goal.
type task struct {
	fleet api.FleetName
	// goal describes what is wanted. A task runs until it has worked, and again when this changes.
	goal string
	run  func(context.Context) error
}

// subject names what a task works on, for the operator. There is one task for it at a time.
type subject string

type progress struct {
	goal          string
	running, done bool
	failures      int
	notUntil      time.Time
}

// term is the controller's memory for one spell as leader. A new leader checks everything once.
type term struct {
	*Controller
	working  sync.WaitGroup
	finished wake.Signal

	mu       sync.Mutex
	progress map[subject]*progress
}

// Run works until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	t := &term{Controller: c, progress: map[subject]*progress{}}
	defer t.working.Wait()
	wake.Loop(ctx, time.Second, t.pass, &c.Store.Changed, &t.finished)
}

func (t *term) pass(ctx context.Context) {
	state := t.Store.State()
	tasks := t.balancerTasks(state)
	maps.Copy(tasks, t.portTasks(state))
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.progress, func(s subject, p *progress) bool { return !p.running && tasks[s].goal != p.goal })
	for s, task := range tasks {
		if t.progress[s] == nil {
			t.progress[s] = &progress{goal: task.goal}
		}
		if p := t.progress[s]; !p.running && !p.done && !time.Now().Before(p.notUntil) {
			p.running = true
			t.working.Go(func() { t.try(ctx, s, task, p) })
		}
	}
}

func (t *term) try(ctx context.Context, s subject, task task, p *progress) {
	bounded, cancel := context.WithTimeout(ctx, taskTime)
	defer cancel()
	err := task.run(bounded)
	t.mu.Lock()
	failures := p.failures + 1
	p.running, p.done, p.failures, p.notUntil = false, err == nil, failures, time.Now().Add(retryPause.After(failures))
	t.mu.Unlock()
	t.finished.Notify()
	if err == nil || ctx.Err() != nil {
		return
	}
	slog.Warn("will try again", "updating", s, "error", err)
	if failures == failuresToTell {
		t.tell(ctx, api.Notification{
			Severity: api.SeverityFailure, Fleet: task.fleet, Subject: "Cannot update " + string(s),
			Message: err.Error() + ". Drover keeps trying: check spec.ingress, and the permissions of the cloud account.",
		})
	}
}

// tell posts at most once a day for a Fleet, as all its machines tend to fail alike.
func (t *term) tell(ctx context.Context, n api.Notification) {
	now := time.Now()
	if err := t.Store.Update(ctx, func(tx *store.Tx) error {
		notify.Post(tx, notify.Key("ingress "+string(n.Fleet)+" "+now.UTC().Format(time.DateOnly)), n, now)
		return nil
	}); err != nil {
		slog.Warn("cannot post a notification", "error", err)
	}
}
