package api

import "time"

// Upkeep is the part of a Fleet that says how its machines are kept working.
type Upkeep struct {
	JoinTimeout *Duration `json:"joinTimeout,omitempty" doc:"A machine that is not Ready after this long is deleted. Default 15m."`
}

func (s *FleetSpec) defaultUpkeep() { orDefault(&s.JoinTimeout, Duration(15*time.Minute)) }

func (s *FleetSpec) validateUpkeep(p *Problems) {
	checkRange(p, "spec.joinTimeout", *s.JoinTimeout, Duration(time.Second), Duration(2*time.Hour))
}
