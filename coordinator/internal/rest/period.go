package rest

import (
	"time"

	"drover.dev/drover/pkg/api"
)

// Period is a duration in a query. It is a struct because huma reads any named integer as a number.
type Period struct {
	api.Duration
}

// Within returns the period, or usual if none was given, and refuses one over most.
func (p Period) Within(usual, most time.Duration) (time.Duration, error) {
	if p.Duration < 0 || p.Std() > most {
		return 0, api.Invalid("period", "%s is out of range: use up to %.0fd", p.Duration, most.Hours()/24)
	}
	if p.Duration == 0 {
		return usual, nil
	}
	return p.Std(), nil
}
