package api

import (
	"fmt"
	"time"
)

// FleetName names a Fleet.
type FleetName string

// maxFleetName leaves room for a machine's suffix in a 63-character host name.
const maxFleetName = 50

// Fleet says which machines may be bought and how they are set up.
type Fleet struct {
	TypeMeta
	Metadata FleetMeta   `json:"metadata"`
	Spec     FleetSpec   `json:"spec"`
	Status   FleetStatus `json:"status,omitzero"`
}

// FleetMeta identifies a Fleet and one version of it.
type FleetMeta struct {
	Name              FleetName `json:"name"`
	ResourceVersion   string    `json:"resourceVersion,omitempty" doc:"When given in a write, the write is refused if the Fleet has changed since."`
	CreationTimestamp time.Time `json:"creationTimestamp,omitzero"`
	UpdateTimestamp   time.Time `json:"updateTimestamp,omitzero"`
	DeletionTimestamp time.Time `json:"deletionTimestamp,omitzero"`
}

// FleetSpec is the operator's wish.
type FleetSpec struct {
	Description string `json:"description,omitempty"`
	Selection
	Template   Template       `json:"template,omitzero"`
	Limits     Limits         `json:"limits,omitzero"`
	Size       Size           `json:"size,omitzero"`
	Schedules  []ScheduleRule `json:"schedules,omitempty"`
	ScaleDown  ScaleDown      `json:"scaleDown,omitzero"`
	Disruption Disruption     `json:"disruption,omitzero"`
	Lifetime   *Lifetime      `json:"lifetime,omitempty"`
	End        *End           `json:"end,omitempty"`
	Ingress    Ingress        `json:"ingress,omitzero"`
	Upkeep
}

// FleetState sums up what a Fleet is doing.
type FleetState string

// The states of a Fleet.
const (
	FleetRunning     FleetState = "Running"
	FleetScalingUp   FleetState = "ScalingUp"
	FleetScalingDown FleetState = "ScalingDown"
	FleetUpdating    FleetState = "Updating"
	FleetFailed      FleetState = "Failed"
)

// FleetStatus is computed by the coordinator, and ignored in a write.
type FleetStatus struct {
	State      FleetState       `json:"state"`
	Message    string           `json:"message,omitempty"`
	Provider   Provider         `json:"provider"`
	Machines   int              `json:"machines"`
	Ready      int              `json:"ready"`
	Offers     int              `json:"offers"`
	HourlyCost Money            `json:"hourlyCost"`
	Currency   Currency         `json:"currency"`
	Suspended  int              `json:"suspended" doc:"They are not among the machines."`
	Min        int              `json:"min" doc:"The fixed count or the minimum that holds now, which a schedule rule may have set."`
	Limit      int              `json:"limit" doc:"The most machines that the Fleet keeps; -1 for no limit."`
	Paused     bool             `json:"paused"`
	Schedules  []ScheduleStatus `json:"schedules,omitempty"`
	Notes      []string         `json:"notes,omitempty" doc:"What keeps the Fleet from the size that it would have."`
}

// FleetLoss is what deleting a Fleet would destroy.
type FleetLoss struct {
	Machines     []MachineName `json:"machines"`
	Pods         int           `json:"pods" doc:"They are evicted."`
	Suspended    []MachineName `json:"suspended" doc:"Their snapshots are deleted."`
	LocalVolumes []string      `json:"localVolumes"`
}

// Deleting reports whether the Fleet goes away once its machines have.
func (f *Fleet) Deleting() bool { return !f.Metadata.DeletionTimestamp.IsZero() }

// Default fills in what the operator left out.
func (f *Fleet) Default() {
	f.Spec.Disruption.setDefaults()
	f.Spec.defaultSize()
	f.Spec.defaultLifetimes()
	f.Spec.defaultSelection()
	f.Spec.defaultUpkeep()
	f.Spec.ScaleDown.setDefaults()
}

// Validate returns the Problems of a Fleet whose defaults are filled in.
func (f *Fleet) Validate() error {
	var p Problems
	f.validate(KindFleet, &p)
	p.CheckName("metadata.name", string(f.Metadata.Name), maxFleetName)
	f.Spec.validateUpkeep(&p)
	f.Spec.validateSelection(&p)
	f.Spec.Template.validate(&p)
	f.Spec.Limits.validate("spec.limits", &p)
	f.Spec.Ingress.validate(&p)
	f.Spec.validateSize(&p)
	f.Spec.validateSchedules(&p)
	f.Spec.ScaleDown.validate(&p)
	f.Spec.Disruption.validate(&p)
	f.Spec.validateLifetimes(&p)
	return p.Err()
}

func indexed(field string, i int) string { return fmt.Sprintf("%s[%d]", field, i) }
