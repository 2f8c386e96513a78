package api

import (
	"time"

	corev1 "k8s.io/api/core/v1"
)

// FenceTaint keeps evicted pods off the machines that are to go next, for as long as a drain takes.
var FenceTaint = corev1.Taint{Key: "drover.dev/leaving-soon", Effect: corev1.TaintEffectNoSchedule}

// ScaleDown says when a machine that is not needed goes.
type ScaleDown struct {
	Threshold   *int      `json:"threshold,omitempty" doc:"A machine is underused while its pods request less than this percentage of it. Default 50."`
	After       *Duration `json:"after,omitempty" doc:"How long a machine must have been underused, or its pods unchanged before they are repacked. Default 10m."`
	MinAge      *Duration `json:"minAge,omitempty" doc:"How long a new machine is left alone. Default 10m."`
	UsePaidTime *bool     `json:"usePaidTime,omitempty" doc:"Keep a machine until shortly before its paid hour ends. Default true."`
	Consolidate *bool     `json:"consolidate,omitempty" doc:"Replace machines by fewer or cheaper ones. Default true."`
	MinSaving   *int      `json:"minSaving,omitempty" doc:"The percentage of the replaced machines' cost that a consolidation must save. Default 5."`
}

func (s *ScaleDown) setDefaults() {
	orDefault(&s.Threshold, 50)
	orDefault(&s.After, Duration(10*time.Minute))
	orDefault(&s.MinAge, Duration(10*time.Minute))
	orDefault(&s.UsePaidTime, true)
	orDefault(&s.Consolidate, true)
	orDefault(&s.MinSaving, 5)
}

func (s *ScaleDown) validate(p *Problems) {
	checkRange(p, "spec.scaleDown.threshold", *s.Threshold, 1, 100)
	checkRange(p, "spec.scaleDown.after", *s.After, Duration(time.Second), day)
	checkRange(p, "spec.scaleDown.minAge", *s.MinAge, Duration(time.Second), day)
	checkRange(p, "spec.scaleDown.minSaving", *s.MinSaving, 1, 100)
}
