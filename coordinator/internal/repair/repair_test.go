package repair_test

import (
	"strings"
	"testing"
	"time"

	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

func wantUntouched(r *rig.Rig, machines int) {
	r.Helper()
	if r.Cloud.Stats().Created != machines || len(r.Machines(api.Ready)) != machines {
		r.Fatalf("want the %d machines and no other:\n%s", machines, r.Summary())
	}
}

func wantReplaced(r *rig.Rig, old *api.Machine, machines int) {
	r.Helper()
	m := r.AwaitPhase(old.Name, api.Deleted)
	r.Pass(2 * time.Minute)
	if m.Replacement == nil || m.Replacement.Cause != api.ForRepair || r.Cloud.Stats().Created != machines+1 || len(r.Cloud.Servers()) != machines {
		r.Fatalf("want one machine bought to repair %s:\n%s", old.Name, r.Summary())
	}
	r.AwaitRunning(machines)
}

// Field case L3.
func TestManyUnhealthyMachinesRaiseOneAlertAndOneIsReplaced(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		machines := r.Busy(10)
		for _, m := range machines[:8] {
			r.Agents.SetReady(m.Name, false)
			r.Pass(7 * time.Second)
		}
		r.Pass(10 * time.Minute)
		r.Crash()
		r.Start()
		r.Pass(10 * time.Minute)
		wantUntouched(r, 10)
		if told := r.Told(api.SeverityFailure); len(told) != 1 || !strings.Contains(told[0], "Many machines") {
			r.Errorf("want one alert, got %q", told)
		}
		for _, m := range machines[1:8] {
			r.Agents.SetReady(m.Name, true)
		}
		wantReplaced(r, machines[0], 10)
	})
}

func TestAMachineThatRecoversInTimeIsKept(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		name := r.Busy(1)[0].Name
		r.Agents.SetReady(name, false)
		r.Pass(3 * time.Minute)
		wantUntouched(r, 1)
		r.Until(2*time.Minute, "a successor", func() bool { return len(r.Machines()) == 2 })
		r.Agents.SetReady(name, true)
		if r.Pass(2 * time.Minute); len(r.Cloud.Servers()) != 1 || r.Describe(name).Phase != api.Ready {
			r.Errorf("want the successor gone again:\n%s", r.Summary())
		}
	})
}

func TestWhatKeepsAnUnhealthyMachine(t *testing.T) {
	for name, tc := range map[string]struct {
		spec  func(*api.FleetSpec)
		given func(*rig.Rig, api.MachineName)
	}{
		"repair is off":         {spec: func(s *api.FleetSpec) { s.Repair.Enabled = new(false) }},
		"the budget is 0":       {spec: func(s *api.FleetSpec) { s.Disruption.Budget = "0" }},
		"it holds local data":   {given: (*rig.Rig).ClaimDisk},
		"the cluster is unseen": {given: func(r *rig.Rig, _ api.MachineName) { r.Cluster.SetDown(true) }},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Run(t, func(r *rig.Rig) {
				m := r.Busy(1, func(s *api.FleetSpec) {
					if tc.spec != nil {
						tc.spec(s)
					}
				})[0]
				r.Agents.SetReady(m.Name, false)
				if r.Pass(time.Minute); tc.given != nil {
					tc.given(r, m.Name)
				}
				r.Pass(10 * time.Minute)
				wantUntouched(r, 1)
			})
		})
	}
}

func TestAMachineThatCannotPullItsSandboxImageIsReplaced(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		m := r.Busy(2)[0]
		r.Agents.Tell(m.Name, func(report *agentapi.Report) { report.NoSandbox = "403 Forbidden" })
		wantReplaced(r, m, 2)
	})
}

func TestRepairStopsWhenEveryNewMachineFailsToo(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.Agents.OnDesired = func(_ *agentapi.Desired, report *agentapi.Report) { report.NoSandbox = "no such image" }
		r.Busy(1)
		if r.Pass(50 * time.Minute); r.Cloud.Stats().Created > 4 || len(r.Told(api.SeverityFailure)) == 0 {
			r.Errorf("want three repairs at most, and the operator told:\n%s", r.Summary())
		}
	})
}

func TestServersThatVanishAreReplacedHoweverManyTheyAre(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		machines := r.Busy(3)
		r.Pass(2 * time.Minute)
		r.Cloud.Inject(func(f *emulator.Faults) { f.Outage = true })
		for _, server := range r.Cloud.Servers() {
			r.Must(r.Cloud.Destroy(r.Context(), server.ID))
		}
		r.Pass(2 * time.Minute)
		wantUntouched(r, 3)
		r.Cloud.Inject(func(f *emulator.Faults) { f.Outage = false })
		for _, m := range machines {
			r.AwaitPhase(m.Name, api.Deleted)
		}
		if r.Pass(3 * time.Minute); r.Cloud.Stats().Created != 6 || len(r.Machines(api.Ready)) != 3 || r.Running() != 3 {
			r.Errorf("want three new machines:\n%s", r.Summary())
		}
	})
}
