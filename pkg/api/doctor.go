package api

// Level says how a check came out.
type Level string

// The levels of a finding.
const (
	Passed Level = "ok"
	Warned Level = "warning"
	Broken Level = "failure"
)

// Finding is the outcome of one of the doctor's checks. It holds no secret.
type Finding struct {
	Check   string `json:"check"`
	Level   Level  `json:"level" enum:"ok,warning,failure"`
	Message string `json:"message"`
	Fix     string `json:"fix,omitempty"`
}

// TrialOffer is what a live check would buy.
type TrialOffer struct {
	Fleet FleetName `json:"fleet"`
	Offer Offer     `json:"offer"`
}

// TrialRequest asks for a live check.
type TrialRequest struct {
	Fleet FleetName `json:"fleet"`
	// MaxHourlyCost is the price that the operator agreed to.
	MaxHourlyCost Money  `json:"maxHourlyCost"`
	Image         string `json:"image" doc:"A busybox image."`
	Egress        string `json:"egress" doc:"A host and TCP port that pods should reach."`
}

// Trial is a live check: one machine is bought, tried and deleted.
type Trial struct {
	TrialRequest
	Machine   MachineName `json:"machine"`
	MachineID MachineID   `json:"machineID"`
	Findings  []Finding   `json:"findings"`
	// Tested means that the machine is being deleted, and Done that the cloud has confirmed it.
	Tested bool `json:"tested"`
	Done   bool `json:"done" doc:"The cloud has confirmed that the machine is gone."`
}
