package fleets

import (
	"fmt"
	"time"

	"drover.dev/drover/coordinator/internal/accounts"
	"drover.dev/drover/coordinator/internal/pool"
	"drover.dev/drover/coordinator/internal/purchase"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

// Describe returns every Fleet with its status, by name.
func (s *Service) Describe(state *store.State, now time.Time) []api.Fleet {
	machines := map[api.FleetName][]*api.Machine{}
	for _, m := range records.Living(state) {
		machines[m.Fleet] = append(machines[m.Fleet], m)
	}
	setbacks := purchase.Setbacks(state)
	described := []api.Fleet{}
	for _, stored := range records.Fleets.All(state) {
		f, name := *stored, stored.Metadata.Name
		f.Metadata.ResourceVersion = versionOf(state, name)
		f.Status = statusOf(machines[name])
		f.Status.Provider, f.Status.Currency = accounts.Get(state, f.Spec.Account).Provider, records.SettingsOf(state).Currency
		f.Status.Offers = len(s.Market.Offers(state, stored, now))
		s.addSize(state, &f)
		setback, trouble := setbacks[name], s.Market.Trouble(stored)
		switch {
		case f.Deleting():
			f.Status.State, f.Status.Message = api.FleetScalingDown, "being deleted"
		case f.Ended(now):
			f.Status.Message = pool.Closed(state, stored, now)
		case setback.Last != nil:
			f.Status.Message = fmt.Sprintf("machine %s failed: %s", setback.Last.Name, setback.Last.Removal.Reason)
			if wait := setback.Until().Sub(now); wait > 0 {
				f.Status.State = api.FleetFailed
				f.Status.Message += fmt.Sprintf("; buying again in %s, or once the Fleet is changed", api.Duration(wait.Round(time.Second)))
			}
		case trouble != nil:
			f.Status.Message = "prices could not be refreshed: " + trouble.Error()
		}
		s.Updates.Annotate(state, &f)
		described = append(described, f)
	}
	return described
}

// mostNotes keeps the status of a large Fleet short.
const mostNotes = 10

func (s *Service) addSize(state *store.State, f *api.Fleet) {
	name, status := f.Metadata.Name, &f.Status
	status.Min, status.Limit = pool.BoundsOf(state, f).Min, *pool.Limits(state, f).Machines
	status.Paused, status.Schedules = pool.Paused(state, name), pool.Schedules(state, name)
	for _, notes := range s.Notes {
		status.Notes = append(status.Notes, notes(name)...)
	}
	if more := len(status.Notes) - mostNotes; more > 0 {
		status.Notes = append(status.Notes[:mostNotes], fmt.Sprintf("and %d more: see `drover why machine/NAME`", more))
	}
}

func statusOf(machines []*api.Machine) api.FleetStatus {
	status := api.FleetStatus{State: api.FleetRunning}
	for _, m := range machines {
		if m.Phase == api.Suspended {
			status.Suspended++
			continue
		}
		status.Machines++
		status.HourlyCost += m.HourlyCost
		switch {
		case m.Phase == api.Ready:
			status.Ready++
		case m.Phase.Starting():
			status.State = api.FleetScalingUp
		case m.Phase.Leaving() && status.State == api.FleetRunning:
			status.State = api.FleetScalingDown
		}
	}
	return status
}
