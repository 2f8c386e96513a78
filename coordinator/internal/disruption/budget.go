// Package disruption says what Drover may do to a machine of its own accord: how many at once, and which not at all.
//
// Spot notices, end dates and an operator's own commands do not ask it.
package disruption

import (
	"fmt"
	"time"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

// stuckDelete is when a server that the cloud will not delete stops holding up its Fleet. It has no pods.
const stuckDelete = 10 * time.Minute

// Underway reports whether a machine that has served is being taken away, for whatever reason.
func Underway(m *api.Machine, now time.Time) bool {
	if m.Phase == api.Deleting {
		return !m.Reached(api.Ready).IsZero() && now.Sub(m.Since()) < stuckDelete
	}
	return m.Outgoing()
}

// Allowed returns how many more machines of a Fleet may be disrupted now. With 0 comes the reason.
// Ask inside the transaction that starts the disruptions, so that two controllers cannot spend the same budget.
func Allowed(s *store.State, f *api.Fleet, now time.Time) (more int, whyNot string) {
	policy := &f.Spec.Disruption
	if opens := policy.OpensAt(now); opens.After(now) {
		return 0, fmt.Sprintf("the next disruption window of Fleet %s opens at %s", f.Metadata.Name, opens.Format(time.RFC3339))
	}
	var serving, underway int
	for _, m := range records.Machines.All(s) {
		switch {
		case m.Fleet != f.Metadata.Name:
		case Underway(m, now):
			underway++
		case m.Phase == api.Ready:
			serving++
		}
	}
	if more = policy.Budget.Of(serving+underway) - underway; more > 0 {
		return more, ""
	}
	return 0, fmt.Sprintf("the disruption budget of Fleet %s is %s, and %d of its machines are being disrupted", f.Metadata.Name, policy.Budget, underway)
}
