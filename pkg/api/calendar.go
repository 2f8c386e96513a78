package api

import (
	"sync"
	"time"
)

// TimeZone is an IANA name such as Europe/Berlin. Empty means UTC.
type TimeZone string

// locations saves reading a zone's file at every use.
var locations sync.Map

// Location returns the zone's rules, or nil if there is no such zone.
func (z TimeZone) Location() *time.Location {
	if known, ok := locations.Load(z); ok {
		return known.(*time.Location) //nolint:forcetypeassert // nothing else is stored
	}
	location, err := time.LoadLocation(string(z))
	// Local would mean something else on each coordinator.
	if err != nil || z == "Local" {
		return nil
	}
	locations.Store(z, location)
	return location
}

func (z TimeZone) validate(field string, p *Problems) {
	if z.Location() == nil {
		p.Add(field, "%q is not a time zone: use an IANA name such as Europe/Berlin or UTC", z)
	}
}

// At returns when the zone's clocks show wall, a reading that is written as a time in UTC. Of a reading that they show
// twice it returns the first. For one that they skip it returns the moment of the jump.
func (z TimeZone) At(wall time.Time) time.Time {
	location := z.Location()
	under := func(rulesOf time.Time) (at time.Time, shown bool) {
		_, offset := rulesOf.In(location).Zone()
		at = wall.Add(-time.Duration(offset) * time.Second).In(location)
		_, actual := at.Zone()
		return at, actual == offset
	}
	early, shown := under(wall.Add(-24 * time.Hour))
	if shown {
		return early
	}
	if late, shown := under(wall.Add(24 * time.Hour)); shown {
		return late
	}
	jump, _ := early.ZoneBounds()
	return jump
}

// WallTime is a date and a time of day on some zone's clocks, such as 2027-03-01T08:00. A bare date means its start.
type WallTime string

// Reading returns the wall time as a time in UTC, or the zero time if it is not one.
func (w WallTime) Reading() time.Time {
	for _, layout := range []string{"2006-01-02T15:04", "2006-01-02T15:04:05", "2006-01-02 15:04", time.DateTime, time.DateOnly} {
		if t, err := time.Parse(layout, string(w)); err == nil {
			return t
		}
	}
	return time.Time{}
}

func (w WallTime) validate(field string, p *Problems) {
	if w.Reading().Year() < 2000 {
		p.Add(field, "%q is not a date and time: write one such as 2027-03-01T08:00, and put its zone in timeZone", w)
	}
}
