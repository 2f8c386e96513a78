package api

import "time"

// PodState sums up what Drover does about a pod.
type PodState string

// The states of a pod.
const (
	// PodPlaced is a pod that has a node.
	PodPlaced PodState = "Placed"
	// PodPromised is a pod for which a new machine keeps room.
	PodPromised PodState = "Promised"
	// PodFits is a pod that has room on a node that exists.
	PodFits PodState = "Fits"
	// PodBlocked is a pod for which nothing can be bought.
	PodBlocked PodState = "Blocked"
	// PodNotWaiting is a pod that a new machine would not help, or not yet.
	PodNotWaiting PodState = "NotWaiting"
)

// PodExplanation says what was bought for a pod, or why nothing was.
type PodExplanation struct {
	Pod     string          `json:"pod" doc:"Namespace and name."`
	State   PodState        `json:"state"`
	Message string          `json:"message"`
	Machine MachineName     `json:"machine,omitempty" doc:"The node that the pod has, or is to get."`
	Note    string          `json:"note,omitempty" doc:"What was assumed or given up for the pod."`
	Removed []RemovedOffers `json:"removed,omitempty" doc:"Each offer counts under the first constraint that ruled it out."`
}

// RemovedOffers says how many offers one constraint ruled out.
type RemovedOffers struct {
	Constraint string `json:"constraint"`
	Offers     int    `json:"offers"`
}

// MachineVerdict says why a machine is kept, and when it will go.
type MachineVerdict struct {
	Machine MachineName `json:"machine"`
	Reason  string      `json:"reason"`
	// GoesAt is left out while nothing but a change in the cluster would remove the machine.
	GoesAt    time.Time `json:"goesAt,omitzero" doc:"When it goes if nothing changes. For a machine with pods, if they then have a cheaper place."`
	Requested int       `json:"requestedPercent" doc:"Of its CPU, memory or GPUs, whichever is largest."`
	Expiry    string    `json:"expiry,omitempty" doc:"What a lifetime or an end date will do to it, and when."`
	AddOns    []string  `json:"addOns,omitempty" doc:"Set when cluster add-ons are all that it runs."`
}
