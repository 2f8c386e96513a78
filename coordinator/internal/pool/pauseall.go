package pool

import (
	"time"

	"drover.dev/drover/coordinator/internal/store"
)

// PauseAll pauses autoscaling for every Fleet, as an operator can.
func PauseAll(tx *store.Tx, now time.Time) { pauses.Put(tx, AllFleets, &now) }
