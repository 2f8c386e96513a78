package lifecycle

import (
	"fmt"
	"time"

	"drover.dev/drover/coordinator/internal/notify"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

// Vanished records that the cloud no longer has a machine's server. There is nothing left to drain or to protect.
func Vanished(tx *store.Tx, seen *api.Machine, now time.Time) {
	const reason = "its server has vanished from the cloud"
	record(tx, seen, func(m *api.Machine) {
		if m.Server.ID != seen.Server.ID || m.Phase != seen.Phase {
			return
		}
		if m.CapacityType == api.Spot && m.Notice == nil {
			m.Notice = &api.Notice{At: now, ReclaimAt: now}
		}
		if m.Phase.Starting() {
			Fail(m, api.Removal{Reason: reason, DrainBy: now, Failed: m.Notice == nil}, now)
			return
		}
		if spec := records.Fleets.Get(tx.State, m.Fleet).Spec; m.Phase == api.Ready && m.Notice != nil && spec.Spot.Compensates() {
			Renew(m, api.ForNotice, reason, false, now)
		} else if m.Phase == api.Ready && m.Notice == nil && *spec.Repair.Enabled {
			Renew(m, api.ForRepair, reason, false, now)
		}
		m.Removal = &api.Removal{Reason: reason, At: now}
		if m.Enter(api.Deleting, now); m.Notice == nil {
			notify.Post(tx, notify.Key("vanished/"+m.ID), api.Notification{
				Severity: api.SeverityWarning, Fleet: m.Fleet, Machine: m.Name, Subject: fmt.Sprintf("The server of machine %s has vanished", m.Name),
				Message: fmt.Sprintf("The cloud no longer lists server %s, and Drover did not delete it. What was on its disk is lost.", m.Server.ID),
			}, now)
		}
	})
}
