package api

import (
	"slices"
	"time"
)

// Repeat says how often a schedule rule runs.
type Repeat string

// The ways in which a rule repeats.
const (
	Once    Repeat = "once"
	Daily   Repeat = "daily"
	Weekly  Repeat = "weekly"
	Monthly Repeat = "monthly"
)

// ScheduleRule sets a Fleet's fixed count, or its minimum when it autoscales, at certain times.
type ScheduleRule struct {
	Name     string   `json:"name"`
	Repeat   Repeat   `json:"repeat" doc:"once, daily, weekly or monthly."`
	Start    WallTime `json:"start" doc:"The first run, such as 2027-03-01T08:00. Later runs keep its time of day, and its weekday or day of the month."`
	TimeZone TimeZone `json:"timeZone" doc:"An IANA name, such as Europe/Berlin or UTC."`
	Count    *int     `json:"count"`
}

// ScheduleStatus is what a rule has done and will do.
type ScheduleStatus struct {
	Name    string           `json:"name"`
	NextRun time.Time        `json:"nextRun,omitzero"`
	Results []ScheduleResult `json:"results" doc:"The last 20, newest first."`
}

// ScheduleResult is the outcome of one run.
type ScheduleResult struct {
	Due     time.Time `json:"due"`
	At      time.Time `json:"at"`
	Applied bool      `json:"applied"`
	Message string    `json:"message"`
}

// run returns the time of the rule's nth run, counted from 0.
func (r *ScheduleRule) run(start time.Time, n int) time.Time {
	switch r.Repeat {
	case Daily:
		start = start.AddDate(0, 0, n)
	case Weekly:
		start = start.AddDate(0, 0, 7*n)
	case Monthly:
		first := start.AddDate(0, 0, 1-start.Day()).AddDate(0, n, 0)
		start = first.AddDate(0, 0, min(start.Day(), first.AddDate(0, 1, -1).Day())-1)
	case Once:
	}
	return r.TimeZone.At(start)
}

// Around returns the rule's last run up to t and its first after t. Either is zero when there is none.
func (r *ScheduleRule) Around(t time.Time) (last, next time.Time) {
	start, n := r.Start.Reading(), 0
	// Begin a little short of t instead of walking from the first run.
	if days := map[Repeat]int{Daily: 1, Weekly: 7, Monthly: 31}[r.Repeat]; days > 0 {
		n = max(int(t.Sub(start).Hours())/24/days-2, 0)
	}
	for ; n == 0 || r.Repeat != Once; n++ {
		if next = r.run(start, n); next.After(t) {
			return last, next
		}
		last = next
	}
	return last, time.Time{}
}

func (s *FleetSpec) validateSchedules(p *Problems) {
	named := map[string]bool{}
	for i, r := range s.Schedules {
		field := indexed("spec.schedules", i)
		p.CheckName(field+".name", r.Name, 63)
		if named[r.Name] {
			p.Add(field+".name", "%q is given twice: give each rule its own name", r.Name)
		}
		named[r.Name] = true
		if !slices.Contains([]Repeat{Once, Daily, Weekly, Monthly}, r.Repeat) {
			p.Add(field+".repeat", "%q is not known: use once, daily, weekly or monthly", r.Repeat)
		}
		r.Start.validate(field+".start", p)
		if r.TimeZone.validate(field+".timeZone", p); r.TimeZone == "" {
			p.Add(field+".timeZone", "missing: name the zone of the start time, such as Europe/Berlin or UTC")
		}
		if r.Count == nil {
			p.Add(field+".count", "missing: give the number of machines, which may be 0")
		}
	}
}
