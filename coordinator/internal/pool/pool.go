// Package pool says how many machines a Fleet may have right now.
//
// Pauses and the counts that schedule rules set are kept apart from the Fleet, so that applying its file again undoes neither.
package pool

import (
	"fmt"
	"math"
	"net/http"
	"time"
	_ "time/tzdata" // the host may have no zone files

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

const (
	pauses    store.Table[api.FleetName, time.Time] = "pauses"
	schedules store.Table[api.FleetName, schedule]  = "schedules"
)

// AllFleets stands for every Fleet, present and future, in a pause. No Fleet can have this name.
const AllFleets api.FleetName = "*"

// Paused reports whether autoscaling is paused for a Fleet, alone or with all others.
func Paused(s *store.State, name api.FleetName) bool {
	return pauses.Get(s, name) != nil || pauses.Get(s, AllFleets) != nil
}

// SetPaused pauses or resumes one Fleet, or AllFleets. Resuming them all also ends the pauses of single Fleets.
func SetPaused(tx *store.Tx, name api.FleetName, paused bool, now time.Time) error {
	switch {
	case paused && pauses.Get(tx.State, name) == nil:
		pauses.Put(tx, name, &now)
	case paused:
	case name != AllFleets && pauses.Get(tx.State, AllFleets) != nil:
		return api.Errorf(http.StatusConflict, "all Fleets are paused together: run `drover fleets resume --all`, then pause those that are to stay so")
	case name == AllFleets:
		for _, f := range records.Fleets.All(tx.State) {
			pauses.Delete(tx, f.Metadata.Name)
		}
		fallthrough
	default:
		pauses.Delete(tx, name)
	}
	return nil
}

// Forget drops what is kept about a Fleet that has gone.
func Forget(tx *store.Tx, name api.FleetName) {
	pauses.Delete(tx, name)
	schedules.Delete(tx, name)
}

// Closed says why a Fleet buys nothing for pending pods, or returns "".
func Closed(s *store.State, f *api.Fleet, now time.Time) string {
	switch name := f.Metadata.Name; {
	case f.Ended(now):
		return fmt.Sprintf("Fleet %s has ended: extend spec.end.date", name)
	case pauses.Get(s, AllFleets) != nil:
		return "autoscaling is paused: run `drover fleets resume --all`"
	case Paused(s, name):
		return fmt.Sprintf("Fleet %s is paused: run `drover fleets resume %[1]s`", name)
	case f.Spec.Size.Fixed():
		return fmt.Sprintf("Fleet %s has a fixed count: change spec.size.count", name)
	}
	return ""
}

// Bounds are the fewest and the most machines that a Fleet keeps.
type Bounds struct{ Min, Max int }

// BoundsOf returns a Fleet's bounds, as its schedule rules have left them. Max is math.MaxInt for a Fleet with none.
func BoundsOf(s *store.State, f *api.Fleet) Bounds {
	b, size := Bounds{Max: math.MaxInt}, f.Spec.Size
	ruled := schedules.Get(s, f.Metadata.Name)
	switch {
	case ruled != nil && ruled.Count != nil:
		b.Min = *ruled.Count
	case size.Fixed():
		b.Min = *size.Count
	case size.Min != nil:
		b.Min = *size.Min
	}
	switch {
	case size.Fixed():
		b.Max = b.Min
	case size.Max != nil:
		b.Max = *size.Max
	}
	b.Min = min(b.Min, b.Max)
	return b
}

// Limits returns the limits on buying for pending pods: the Fleet's own, lowered to its maximum size.
func Limits(s *store.State, f *api.Fleet) api.Limits {
	limits := f.Spec.Limits
	if most := BoundsOf(s, f).Max; most < math.MaxInt && (*limits.Machines == api.Unlimited || most < *limits.Machines) {
		limits.Machines = &most
	}
	return limits
}
