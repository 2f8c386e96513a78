package api

import "time"

// Suspension is what is kept of a machine from the end of its drain until it is Ready again.
type Suspension struct {
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
}
