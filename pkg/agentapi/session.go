package agentapi

import (
	"context"
	"log/slog"
	"net/http"
	"reflect"
	"sync"
	"time"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
	"drover.dev/drover/pkg/wake"
)

var reconnectPause = wake.Backoff{First: 250 * time.Millisecond, Longest: 4 * time.Second}

// renewalPause keeps a wrong clock from asking for one certificate after another.
const renewalPause = 10 * time.Second

// Session is an agent's standing conversation with the coordinator: updates come in, and reports go out.
type Session struct {
	Client *Client
	// SaveRenewed, if set, stores a new certificate before it is used.
	SaveRenewed func(Renewed) error
	// Answer, if set, gives the machine's figures.
	Answer func(Question) Answer

	lastRenewal time.Time

	mu     sync.Mutex
	report Report
	unsent wake.Signal
	drains sync.WaitGroup
	// draining is the drain that is running or has run, and stopDrain ends it.
	draining  *Drain
	stopDrain context.CancelFunc
}

// Run hands each update to apply, until ctx ends or the machine turns out to be deleted, which is an *api.Error.
func (s *Session) Run(ctx context.Context, apply func(context.Context, Update)) error {
	defer s.drains.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for ctx.Err() == nil {
		if err := s.converse(ctx, apply); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// converse returns nil when the certificate has been renewed, and with it the connection.
func (s *Session) converse(ctx context.Context, apply func(context.Context, Update)) error {
	var sending sync.WaitGroup
	defer sending.Wait()
	connected, cancel := context.WithCancel(ctx)
	defer cancel()
	sending.Go(func() { s.send(connected) })
	var last Update
	var caPin string
	for failures := 0; ctx.Err() == nil; {
		update, err := s.poll(ctx, last, failures > 0)
		if api.StatusOf(err) == http.StatusGone {
			return err
		}
		if err != nil {
			if failures++; failures == 1 && ctx.Err() == nil {
				slog.Warn("lost the coordinator; the node carries on", "error", err)
			}
			wake.Sleep(ctx, reconnectPause.After(failures))
			continue
		}
		if failures > 0 {
			// Reports are not stored, so the coordinator that answers now may never have heard ours.
			s.unsent.Notify()
		}
		if failures, last = 0, (Update{Cursor: update.Cursor, Hesitation: update.Hesitation}); update.Question.ID != 0 {
			sending.Go(func() { s.answer(connected, update.Question) })
		}
		if apply(ctx, update); update.Desired != nil {
			caPin = update.Desired.CAPin
		}
		if s.renewed(ctx, caPin) {
			return nil
		}
	}
	return ctx.Err()
}

func (s *Session) renewed(ctx context.Context, caPin string) bool {
	if !s.Client.renewalDue(caPin, time.Now()) || time.Since(s.lastRenewal) < renewalPause {
		return false
	}
	s.lastRenewal = time.Now()
	ctx, cancel := context.WithTimeout(ctx, renewalPause)
	defer cancel()
	err := s.Client.renew(ctx, s.SaveRenewed)
	if err != nil {
		slog.Warn("cannot renew the agent's certificate", "error", err)
	}
	return err == nil
}

func (s *Session) poll(ctx context.Context, last Update, atOnce bool) (Update, error) {
	if atOnce {
		last.Cursor.Desired = ""
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	return s.Client.t.Load().Hesitating(last.Hesitation.Std()).Get[Update](ctx, last.Cursor.Path())
}

// Edit changes the report, which is sent if it differs.
func (s *Session) Edit(edit func(*Report)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.report
	if edit(&s.report); !reflect.DeepEqual(before, s.report) {
		s.unsent.Notify()
	}
}

func (s *Session) send(ctx context.Context) {
	wake.Loop(ctx, 10*time.Minute, func(ctx context.Context) {
		for failures := 1; ; failures++ {
			if err := s.Client.Report(ctx, s.Report()); err == nil || !wake.Sleep(ctx, reconnectPause.After(failures)) {
				return
			}
		}
	}, &s.unsent, s.Client.t.Load().Moved)
}

// FollowDrain starts, keeps or stops the drain that the coordinator wants, and reports its progress. Call it from apply.
func (s *Session) FollowDrain(ctx context.Context, d *Desired, connect func() (*drain.Drainer, error)) {
	if reflect.DeepEqual(d.Drain, s.draining) {
		return
	}
	if s.stopDrain != nil {
		s.stopDrain()
		s.drains.Wait()
	}
	s.Edit(func(r *Report) { r.Drain = nil })
	if s.draining = d.Drain; d.Drain == nil {
		return
	}
	ctx, s.stopDrain = context.WithCancel(ctx)
	report := func(progress drain.Progress) {
		s.Edit(func(r *Report) { r.Drain = &DrainReport{Started: d.Drain.Started, Progress: progress} })
	}
	s.drains.Go(func() {
		drainer, err := connect()
		if err != nil {
			report(drain.Progress{State: drain.Running, Left: []string{err.Error()}})
			return
		}
		drainer.Run(ctx, d.Name, d.Drain.Voluntary, report)
	})
}

// Report returns the report as it stands.
func (s *Session) Report() Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.report
}
