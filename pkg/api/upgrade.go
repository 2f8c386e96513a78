package api

// AgentUpgradeSpec asks for every older agent to be brought to the coordinator's version.
type AgentUpgradeSpec struct {
	AtOnce int `json:"atOnce" doc:"How many machines upgrade at the same time. The first goes alone."`
}

// Validate returns the spec's Problems.
func (s AgentUpgradeSpec) Validate() error {
	var p Problems
	checkRange(&p, "atOnce", s.AtOnce, 1, 100)
	return p.Err()
}

// AgentUpgrade is how far the agents are from the coordinator's version.
type AgentUpgrade struct {
	Version   string        `json:"version"`
	Running   bool          `json:"running"`
	Halted    string        `json:"halted,omitempty" doc:"Why the upgrade stopped before its end."`
	Current   int           `json:"current" doc:"How many agents need no upgrade."`
	Upgrading []MachineName `json:"upgrading"`
	Waiting   []MachineName `json:"waiting"`
	Offline   []MachineName `json:"offline" doc:"Older agents that are not connected, and are passed over."`
}
