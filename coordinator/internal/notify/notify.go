// Package notify keeps notifications for the operator, and sends them by mail and by webhook.
//
// A notification is committed with the change that it tells of, and sent at least once afterwards.
package notify

import (
	"crypto/sha256"
	"encoding/hex"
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
	if n.ID, n.At = key.id(), now; notifications.Get(tx.State, n.ID) == nil {
		notifications.Put(tx, n.ID, &n)
	}
}
