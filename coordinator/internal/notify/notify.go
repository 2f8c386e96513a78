// Package notify keeps notifications for the operator, and sends them by mail and by webhook.
//
// A notification is committed with the change that it tells of, and sent at least once afterwards.
package notify

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"slices"
	"time"

	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

const notifications store.Table[api.NotificationID, api.Notification] = "notifications"

// Key names an event, such as "join-failed/" and a machine's ID.
type Key string

func (k Key) id() api.NotificationID {
	sum := sha256.Sum256([]byte(k))
	return api.NotificationID(hex.EncodeToString(sum[:6]))
}

// Post records a notification, unless one with the same key is still kept. It fills in the ID and the time.
func Post(tx *store.Tx, key Key, n api.Notification, now time.Time) {
	if Posted(tx.State, key) {
		return
	}
	n.ID, n.At = key.id(), now
	for _, c := range channels.All(tx.State) {
		n.Deliveries = append(n.Deliveries, api.Delivery{Channel: c.Name, State: api.DeliveryPending, NextTry: now})
	}
	notifications.Put(tx, n.ID, &n)
}

// Posted reports whether a notification with this key is kept.
func Posted(s *store.State, key Key) bool { return notifications.Get(s, key.id()) != nil }

// All returns the notifications, newest first.
func All(s *store.State) []*api.Notification {
	all := notifications.All(s)
	slices.SortStableFunc(all, func(a, b *api.Notification) int { return b.At.Compare(a.At) })
	return all
}

// Mark sets the read state, and returns the notifications that were asked for.
func Mark(tx *store.Tx, request api.MarkRead) ([]*api.Notification, error) {
	if request.All {
		for _, n := range All(tx.State) {
			if n.Read == request.Unread {
				request.IDs = append(request.IDs, n.ID)
			}
		}
	}
	marked := []*api.Notification{}
	for _, id := range request.IDs {
		if notifications.Get(tx.State, id) == nil {
			return nil, api.Errorf(http.StatusNotFound, "there is no notification %q: see `drover notifications list --all`", id)
		}
		notifications.Edit(tx, id, func(n *api.Notification) { n.Read = !request.Unread })
		marked = append(marked, notifications.Get(tx.State, id))
	}
	return marked, nil
}
