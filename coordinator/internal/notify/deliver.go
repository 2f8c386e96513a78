package notify

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

const (
	// giveUpAfter is how long a delivery is retried.
	giveUpAfter = 48 * time.Hour
	// Notifications are kept within these bounds.
	keepFor  = 90 * 24 * time.Hour
	keepMost = 1000
)

var retryPause = wake.Backoff{First: 10 * time.Second, Longest: time.Hour}

// Run sends what is due and drops what is old, until ctx ends. It runs on the leader.
func (s *Service) Run(ctx context.Context) {
	// Each channel sends by itself, so that one that hangs holds up no other.
	var busy sync.Map
	var sending sync.WaitGroup
	defer sending.Wait()
	wake.Loop(ctx, 5*time.Second, func(ctx context.Context) {
		state, now := s.Store.State(), time.Now()
		for _, c := range channels.All(state) {
			if due(state, c.Name, now) == nil {
				continue
			}
			if _, already := busy.LoadOrStore(c.Name, true); !already {
				sending.Go(func() {
					defer busy.Delete(c.Name)
					s.flush(ctx, c.Name)
				})
			}
		}
		if len(expired(state, now)) > 0 {
			s.commit(ctx, func(tx *store.Tx) {
				for _, n := range expired(tx.State, now) {
					notifications.Delete(tx, n.ID)
				}
			})
		}
	}, &s.Store.Changed)
}

func (s *Service) commit(ctx context.Context, change func(*store.Tx)) bool {
	err := s.Store.Update(ctx, func(tx *store.Tx) error {
		change(tx)
		return nil
	})
	if err != nil && ctx.Err() == nil {
		slog.Error("cannot record the state of notifications", "error", err)
	}
	return err == nil
}

// due returns the oldest notification whose turn has come on a channel, or nil.
func due(s *store.State, name api.ChannelName, now time.Time) (oldest *api.Notification) {
	for _, n := range notifications.All(s) {
		if i := pendingOn(n, name); i >= 0 && !n.Deliveries[i].NextTry.After(now) && (oldest == nil || n.At.Before(oldest.At)) {
			oldest = n
		}
	}
	return oldest
}

func pendingOn(n *api.Notification, name api.ChannelName) int {
	return slices.IndexFunc(n.Deliveries, func(d api.Delivery) bool { return d.Channel == name && d.State == api.DeliveryPending })
}

func editPending(tx *store.Tx, id api.NotificationID, name api.ChannelName, edit func(*api.Delivery)) {
	notifications.Edit(tx, id, func(n *api.Notification) {
		if i := pendingOn(n, name); i >= 0 {
			edit(&n.Deliveries[i])
		}
	})
}

// flush sends until nothing is due or a try fails.
func (s *Service) flush(ctx context.Context, name api.ChannelName) {
	for {
		state := s.Store.State()
		c, n := channels.Get(state, name), due(state, name, time.Now())
		if c == nil || n == nil {
			return
		}
		err := s.send(ctx, c, *n)
		recorded := s.commit(ctx, func(tx *store.Tx) {
			editPending(tx, n.ID, name, func(d *api.Delivery) { tried(d, err, n.At, time.Now()) })
		})
		if err != nil || !recorded {
			return
		}
	}
}

func tried(d *api.Delivery, err error, posted, now time.Time) {
	d.Attempts++
	switch {
	case err == nil:
		d.State, d.NextTry, d.Error = api.DeliverySent, time.Time{}, ""
	case now.Sub(posted) > giveUpAfter:
		d.State, d.NextTry, d.Error = api.DeliveryFailed, time.Time{}, err.Error()
	default:
		d.NextTry, d.Error = now.Add(retryPause.After(d.Attempts)), err.Error()
	}
}

func expired(s *store.State, now time.Time) []*api.Notification {
	all := All(s)
	for i, n := range all {
		if i == keepMost || now.Sub(n.At) > keepFor {
			return all[i:]
		}
	}
	return nil
}
