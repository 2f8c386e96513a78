package remote

import (
	"time"

	"drover.dev/drover/lab/emulator"
)

// UsualNotice is what AWS gives, and the most that GCP does.
const UsualNotice = 2 * time.Minute

// Reclamation takes a spot server back.
type Reclamation struct {
	Name string `json:"name"`
	// Notice is UsualNotice if it is 0.
	Notice time.Duration `json:"notice"`
}

// More commands for a lab's clouds.
const (
	Snapshots Command[None, []emulator.Snapshot] = "snapshots"
	Reclaim   Command[Reclamation, None]         = "reclaim"
)
