package purchase

import (
	"fmt"
	"time"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// failurePause keeps a broken Fleet from buying without end: on an hourly-billed cloud each try costs an hour.
var failurePause = wake.Backoff{First: 10 * time.Second, Longest: time.Hour}

// Setback is a run of failed machines in a Fleet.
type Setback struct {
	Failures int
	Last     *api.Machine
}

// Until returns when the Fleet may buy again.
func (s Setback) Until() time.Time {
	if s.Last == nil {
		return time.Time{}
	}
	return s.Last.Removal.At.Add(failurePause.Exact(s.Failures))
}

// Setbacks returns each Fleet's failures since it was last edited, or last brought a machine to Ready. Machines that
// were bought together and failed together count once.
func Setbacks(s *store.State) map[api.FleetName]Setback {
	since := map[api.FleetName]time.Time{}
	for _, f := range records.Fleets.All(s) {
		since[f.Metadata.Name] = f.Metadata.UpdateTimestamp
	}
	machines := records.Machines.All(s)
	for _, m := range machines {
		if ready := m.Reached(api.Ready); ready.After(since[m.Fleet]) && (m.Removal == nil || !m.Removal.Failed) {
			since[m.Fleet] = ready
		}
	}
	setbacks := map[api.FleetName]Setback{}
	counted := map[string]bool{}
	for _, m := range machines {
		if m.Removal == nil || !m.Removal.Failed || !m.Removal.At.After(since[m.Fleet]) {
			continue
		}
		setback := setbacks[m.Fleet]
		if round := fmt.Sprint(m.Fleet, m.Stages[0].At.Unix()/10); !counted[round] {
			counted[round] = true
			setback.Failures++
		}
		if setback.Last == nil || m.Removal.At.After(setback.Last.Removal.At) {
			setback.Last = m
		}
		setbacks[m.Fleet] = setback
	}
	return setbacks
}
