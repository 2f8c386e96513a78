package lifecycle

import (
	"fmt"
	"log/slog"
	"strings"
	"time"

	"drover.dev/drover/coordinator/internal/notify"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

// record changes a machine, logs a new phase, and tells the operator of what did not go as it was asked for.
func record(tx *store.Tx, m *api.Machine, edit func(*api.Machine)) {
	records.EditMachine(tx, m, func(m *api.Machine) {
		phase, calledOff := m.Phase, m.CalledOff
		if edit(m); m.Phase != phase {
			slog.Info("machine", "name", m.Name, "phase", m.Phase)
		}
		post := func(severity api.Severity, subject, message string) {
			notify.Post(tx, notify.Key(fmt.Sprint(subject, m.ID, m.Since().UnixNano())), api.Notification{
				Severity: severity, Fleet: m.Fleet, Machine: m.Name, Subject: fmt.Sprintf(subject, m.Name), Message: message,
			}, time.Now())
		}
		switch {
		case m.CalledOff != calledOff && m.CalledOff != nil:
			slog.Info("called off", "machine", m.Name, "reason", m.CalledOff.Reason)
			if phase == api.Suspending || m.Phase == api.Suspending {
				post(api.SeverityFailure, "The suspension or resumption of machine %s failed", m.CalledOff.Reason+". Its data is safe.")
			}
		case m.Phase != phase && (m.Phase.Gone() || m.Phase == api.Suspended) && m.Removal.Warning != "" && m.Notice == nil:
			post(api.SeverityWarning, "Machine %s did not stop cleanly", strings.Join(append([]string{m.Removal.Warning}, m.Removal.LeftPods...), "\n"))
		}
	})
}
