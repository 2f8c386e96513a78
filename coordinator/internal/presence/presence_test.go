package presence

import (
	"testing"

	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

func TestOnlyAMachineOnItsWayMakesProgress(t *testing.T) {
	for _, c := range []struct {
		phase    api.Phase
		report   agentapi.Report
		progress int
	}{
		{api.Provisioned, agentapi.Report{Bootstrapped: true}, 1},
		{api.Ready, agentapi.Report{Drain: &agentapi.DrainReport{}}, 1},
		{api.Ready, agentapi.Report{Notice: &agentapi.NoticeReport{}}, 1},
		{api.Ready, agentapi.Report{Bootstrapped: true}, 0},
	} {
		var b Board
		changed, stopChanged := wake.Listen(&b.Changed)
		progressed, stopProgressed := wake.Listen(&b.Progressed)
		b.Report(&api.Machine{ID: "one", Phase: c.phase}, c.report)
		if len(changed) != 1 || len(progressed) != c.progress {
			t.Errorf("%+v: %d changes and %d steps", c, len(changed), len(progressed))
		}
		stopChanged()
		stopProgressed()
	}
}
