package api

import (
	"strings"
	"time"
)

// SelfManagedFleet stands for all self-managed workers in an update. No Fleet can have this name.
const SelfManagedFleet FleetName = "_self-managed"

// Revision is the part of a Fleet that reaches its machines only by an update.
type Revision struct {
	KubernetesVersion string `json:"kubernetesVersion"`
	ServerTemplate
	InstallNVIDIADrivers *bool `json:"installNvidiaDrivers,omitempty"`
}

// RevisionOf returns the Revision of a Fleet or a machine.
func RevisionOf(kubernetesVersion string, t *Template) Revision {
	return Revision{KubernetesVersion: kubernetesVersion, ServerTemplate: t.ServerTemplate, InstallNVIDIADrivers: t.InstallNVIDIADrivers}
}

// ApplyTo gives a template its part of the Revision.
func (r Revision) ApplyTo(t *Template) {
	t.ServerTemplate, t.InstallNVIDIADrivers = r.ServerTemplate, r.InstallNVIDIADrivers
}

// UpdateRequest starts an update. What it leaves out stays as the Fleet has it.
type UpdateRequest struct {
	KubernetesVersion string `json:"kubernetesVersion,omitempty" doc:"Such as 1.34.3."`
	Image             string `json:"image,omitempty"`
}

// Default accepts a version as kubectl prints it.
func (r *UpdateRequest) Default() { r.KubernetesVersion = strings.TrimPrefix(r.KubernetesVersion, "v") }

// UpdateState is how an update stands.
type UpdateState string

// The states of an update.
const (
	UpdateRunning UpdateState = "Running"
	UpdatePaused  UpdateState = "Paused"
	// UpdateHalted means that new machines kept failing. Meanwhile the Fleet buys what it did before.
	UpdateHalted    UpdateState = "Halted"
	UpdateDone      UpdateState = "Done"
	UpdateCancelled UpdateState = "Cancelled"
)

// Over reports whether the update will do nothing more.
func (s UpdateState) Over() bool { return s == UpdateDone || s == UpdateCancelled }

// UpdateOrder is what an operator can tell an update to do.
type UpdateOrder string

// The orders.
const (
	PauseUpdate    UpdateOrder = "pause"
	ResumeUpdate   UpdateOrder = "resume"
	RollBackUpdate UpdateOrder = "rollback"
	CancelUpdate   UpdateOrder = "cancel"
)

// Update brings a Fleet's machines to one Revision.
type Update struct {
	Fleet       FleetName   `json:"fleet"`
	State       UpdateState `json:"state"`
	Since       time.Time   `json:"since" doc:"When it entered that state."`
	RollingBack bool        `json:"rollingBack,omitempty"`
	From        Revision    `json:"from"`
	To          Revision    `json:"to"`
	Message     string      `json:"message,omitempty" doc:"Why it has halted, or what it waits for."`
	Updated     int         `json:"updated"`
	Total       int         `json:"total"`
	// Machines is computed, and never stored.
	Machines []MachineUpdate `json:"machines,omitempty"`
}

// MachineUpdate is how far an update has come with one machine.
type MachineUpdate struct {
	Name   MachineName `json:"name"`
	Step   UpdateStep  `json:"step"`
	Detail string      `json:"detail,omitempty"`
}

// UpdateStep is where one machine is in an update.
type UpdateStep string

// The steps.
const (
	StepQueued    UpdateStep = "Queued"
	StepBlocked   UpdateStep = "Blocked"
	StepReplacing UpdateStep = "Replacing"
	StepUpgrading UpdateStep = "Upgrading"
	StepUpdated   UpdateStep = "Updated"
)
