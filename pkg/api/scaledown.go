package api

import "time"

// ScaleDown says when a machine that is not needed goes.
type ScaleDown struct {
	After       *Duration `json:"after,omitempty" doc:"How long a machine must have been idle. Default 10m."`
	MinAge      *Duration `json:"minAge,omitempty" doc:"How long a new machine is left alone. Default 10m."`
	UsePaidTime *bool     `json:"usePaidTime,omitempty" doc:"Keep an idle machine until shortly before its paid hour ends. Default true."`
}

func (s *ScaleDown) setDefaults() {
	orDefault(&s.After, Duration(10*time.Minute))
	orDefault(&s.MinAge, Duration(10*time.Minute))
	orDefault(&s.UsePaidTime, true)
}

func (s *ScaleDown) validate(p *Problems) {
	checkRange(p, "spec.scaleDown.after", *s.After, Duration(time.Second), Duration(24*time.Hour))
	checkRange(p, "spec.scaleDown.minAge", *s.MinAge, Duration(time.Second), Duration(24*time.Hour))
}
