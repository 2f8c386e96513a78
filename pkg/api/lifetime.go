package api

import (
	"slices"
	"time"
)

// Ending is what happens to a machine whose lifetime is over.
type Ending string

// The endings of a lifetime.
const (
	EndDelete  Ending = "delete"
	EndSuspend Ending = "suspend"
	EndReplace Ending = "replace"
)

// Lifetime limits how long each machine of a Fleet runs.
type Lifetime struct {
	After Duration `json:"after" doc:"Counted from when the machine was bought or last resumed, such as 7d."`
	Then  Ending   `json:"then" doc:"delete, suspend or replace."`
}

// End is the date on which a Fleet's machines are suspended.
type End struct {
	Date      WallTime  `json:"date" doc:"Such as 2027-06-30T18:00. A bare date means the start of that day."`
	TimeZone  TimeZone  `json:"timeZone,omitempty" doc:"Default UTC."`
	Retention *Duration `json:"retention,omitempty" doc:"How long the snapshots are kept after that. Default 90d."`
}

// At returns the moment of the end.
func (e *End) At() time.Time { return e.TimeZone.At(e.Date.Reading()) }

// Ended reports whether the Fleet is past its end date. Until that is extended, nothing is bought or resumed.
func (f *Fleet) Ended(now time.Time) bool { return f.Spec.End != nil && !now.Before(f.Spec.End.At()) }

const (
	day            = Duration(24 * time.Hour)
	longestTimeout = 3650 * day
)

func (s *FleetSpec) defaultLifetimes() {
	if s.End != nil {
		orDefault(&s.End.Retention, 90*day)
	}
}

func (s *FleetSpec) validateLifetimes(p *Problems) {
	if l := s.Lifetime; l != nil {
		checkRange(p, "spec.lifetime.after", l.After, Duration(time.Minute), longestTimeout)
		if !slices.Contains([]Ending{EndDelete, EndSuspend, EndReplace}, l.Then) {
			p.Add("spec.lifetime.then", "%q is not known: use delete, suspend or replace", l.Then)
		}
	}
	if e := s.End; e != nil {
		e.Date.validate("spec.end.date", p)
		e.TimeZone.validate("spec.end.timeZone", p)
		checkRange(p, "spec.end.retention", *e.Retention, day, longestTimeout)
	}
}
