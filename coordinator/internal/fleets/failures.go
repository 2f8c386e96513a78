package fleets

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"drover.dev/drover/coordinator/internal/notify"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// ReportFailures posts a notification for the first machine of a Fleet that fails in each hour. It runs on the leader.
func (s *Service) ReportFailures(ctx context.Context) {
	wake.Loop(ctx, time.Minute, func(ctx context.Context) {
		err := s.Store.Update(ctx, func(tx *store.Tx) error {
			now := time.Now()
			for _, m := range records.Machines.All(tx.State) {
				if m.Phase != api.Failed || m.SelfManaged() || now.Sub(m.Since()) > time.Hour {
					continue
				}
				notify.Post(tx, notify.Key(fmt.Sprint("failed/", m.Fleet, m.Since().Truncate(time.Hour).Unix())), api.Notification{
					Severity: api.SeverityFailure, Fleet: m.Fleet, Machine: m.Name, Subject: fmt.Sprintf("Machine %s failed", m.Name),
					Message: fmt.Sprintf("%s\n\nIts server has been deleted. Further failures of Fleet %s in this hour are not reported: see `drover fleets describe %[2]s`.", m.Removal.Reason, m.Fleet),
				}, now)
			}
			return nil
		})
		if err != nil && ctx.Err() == nil {
			slog.Error("cannot record a notification", "error", err)
		}
	}, &s.Store.Changed)
}
