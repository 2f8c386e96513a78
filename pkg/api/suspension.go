package api

import "time"

// Suspension is what is kept of a machine from the end of its drain until it is Ready again and its snapshot is gone.
type Suspension struct {
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
	Key    string    `json:"key" doc:"Tells this attempt's snapshot from those of earlier ones."`
	// Quiet is set once the agent has stopped its services and flushed the disk, or cannot be asked to.
	Quiet      bool     `json:"quiet,omitempty"`
	Snapshot   Snapshot `json:"snapshot,omitzero"`
	Confirmed  bool     `json:"confirmed,omitempty" doc:"The cloud has said that the snapshot is complete."`
	HourlyCost Money    `json:"hourlyCost" doc:"Of storing the snapshot."`
	// Node is what others had put on the Node, which goes with the server.
	Node     NodeAdditions `json:"node,omitzero"`
	Restored bool          `json:"restored,omitempty" doc:"The new Node has those additions again."`
}

// NodeAdditions are the parts of a Node that its kubelet would not register by itself.
type NodeAdditions struct {
	Marks
	DoNotDisrupt bool `json:"doNotDisrupt,omitempty"`
}

// SnapshotMatters reports whether the machine's data is in its snapshot and nowhere else.
func (m *Machine) SnapshotMatters() bool {
	return m.Suspension != nil && m.Suspension.Confirmed && (m.Phase == Suspending || m.Phase == Suspended || m.Phase.Starting())
}

// SnapshotID is a cloud's name for a snapshot.
type SnapshotID string

// Snapshot is what the cloud has told about a copy of a machine's disk.
type Snapshot struct {
	ID        SnapshotID `json:"id"`
	SizeGiB   float64    `json:"sizeGiB,omitempty" doc:"What the cloud bills for. Known once the snapshot is complete."`
	CreatedAt time.Time  `json:"createdAt"`
}
