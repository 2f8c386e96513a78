package api

import "time"

// Restored says what putting a backup back into a running cluster did, or would do.
type Restored struct {
	Taken   time.Time `json:"taken" doc:"When the backup was made."`
	Changed []string  `json:"changed" doc:"The records that were put back, as table/key."`
	// Nothing that was made since the backup is taken away.
	NewerFleets   []FleetName   `json:"newerFleets" doc:"Fleets that the backup lacks. They stay."`
	NewerMachines []MachineName `json:"newerMachines" doc:"Machines that the backup lacks. They stay."`
}

// Stray is a machine that a restored coordinator has no record of. It is left alone until it is adopted or deleted.
type Stray struct {
	ID      MachineID   `json:"id"`
	Name    MachineName `json:"name,omitempty"`
	Fleet   FleetName   `json:"fleet,omitempty"`
	Account AccountName `json:"account,omitempty"`
	Server  ServerID    `json:"server,omitempty"`
	// Obstacle is empty for a machine that can be adopted.
	Obstacle string `json:"obstacle,omitempty"`
}

// Adoption names the strays to take back.
type Adoption struct {
	IDs []MachineID `json:"ids"`
}
