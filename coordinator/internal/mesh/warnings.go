package mesh

import (
	"fmt"
	"time"

	"drover.dev/drover/coordinator/internal/presence"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

// Warnings sums up the paths between Ready machines that are down, and the machines that enforce no network policy.
func Warnings(s *store.State, board *presence.Board, now time.Time) (warnings []string) {
	var down, open []string
	for _, m := range records.Machines.All(s) {
		agent := board.Of(m.ID, now)
		if m.Phase != api.Ready || !agent.Connected {
			continue
		}
		for _, path := range agent.Paths {
			if to := records.Machines.Get(s, path.To); path.State == api.Down && to != nil && to.Phase == api.Ready {
				down = append(down, fmt.Sprintf("%s cannot reach %s", m.Name, to.Name))
			}
		}
		if trouble := agent.Policy.Trouble(); trouble != "" {
			open = append(open, fmt.Sprintf("On %s, %s", m.Name, trouble))
		}
	}
	if len(down) > 0 {
		warnings = append(warnings, fmt.Sprintf("%s (paths down: %d): see `drover network`", down[0], len(down)))
	}
	if len(open) > 0 {
		warnings = append(warnings, fmt.Sprintf("%s (machines like it: %d)", open[0], len(open)))
	}
	return warnings
}
