package api

import "encoding/json"

// PlanRequest asks what would be bought if some objects were applied.
type PlanRequest struct {
	Objects []json.RawMessage `json:"objects" doc:"Kubernetes objects and Fleets. With no workload among them, the pods that are pending are planned."`
	Offline bool              `json:"offline,omitempty" doc:"Ask no registry about images."`
}

// Plan says what would be bought. Pods are counted by workload, such as "default/web".
type Plan struct {
	Currency     Currency         `json:"currency"`
	HourlyCost   Money            `json:"hourlyCost" doc:"Of the new machines."`
	MonthlyCost  Money            `json:"monthlyCost"`
	SolveSeconds float64          `json:"solveSeconds"`
	Machines     []PlannedMachine `json:"machines" doc:"New machines only."`
	Existing     []ExistingNode   `json:"existing" doc:"Pods that fit on nodes that are there."`
	Unplaced     []Waiting        `json:"unplaced"`
	Notes        []Waiting        `json:"notes" doc:"What was assumed or given up for pods that have a place."`
}

// PlannedMachine is a machine that would be bought.
type PlannedMachine struct {
	OfferKey
	Fleet      FleetName      `json:"fleet,omitempty"`
	Arch       Arch           `json:"arch"`
	CPU        int            `json:"cpu"`
	Memory     MiB            `json:"memoryMiB"`
	GPUs       int            `json:"gpus,omitempty"`
	HourlyCost Money          `json:"hourlyCost"`
	Pods       map[string]int `json:"pods"`
}

// ExistingNode is a node that would be given pods.
type ExistingNode struct {
	Name MachineName    `json:"name"`
	Pods map[string]int `json:"pods"`
}
