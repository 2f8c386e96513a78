package api

import "time"

// SnapshotID is a cloud's name for a snapshot.
type SnapshotID string

// Snapshot is what the cloud has told about a copy of a machine's disk.
type Snapshot struct {
	ID        SnapshotID `json:"id"`
	SizeGiB   float64    `json:"sizeGiB,omitempty" doc:"What the cloud bills for. Known once the snapshot is complete."`
	CreatedAt time.Time  `json:"createdAt"`
}
