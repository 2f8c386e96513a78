package api

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// FenceTaint keeps evicted pods off the machines that are to go next, for as long as a drain takes.
var FenceTaint = corev1.Taint{Key: "drover.dev/leaving-soon", Effect: corev1.TaintEffectNoSchedule}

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
