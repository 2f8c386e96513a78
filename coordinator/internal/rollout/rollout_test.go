package rollout_test

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/lab/backend"
	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/api"
)

const (
	older = "1.33.4"
	newer = "1.34.3"
	path  = "/v1/fleets/" + string(rig.FleetName) + "/update"

	otherImage = "ubuntu-22.04"
)

func onOlder(spec *api.FleetSpec) { spec.KubernetesVersion = older }

func start(r *rig.Rig, version string) error {
	_, err := r.Call[api.Update](http.MethodPost, path, api.UpdateRequest{KubernetesVersion: version})
	return err
}

func order(r *rig.Rig, o api.UpdateOrder) {
	r.MustCall[api.Update](http.MethodPost, path+"/"+string(o), nil)
}

func status(r *rig.Rig) api.Update { return r.MustCall[api.Update](http.MethodGet, path, nil) }

func await(r *rig.Rig, state api.UpdateState) api.Update {
	r.Helper()
	r.Until(30*time.Minute, "the update to be "+string(state), func() bool { return status(r).State == state })
	return status(r)
}

func wantAllOn(r *rig.Rig, version string, machines int) {
	r.Helper()
	r.Pass(time.Minute)
	for _, node := range r.App().View.Nodes() {
		if node.Status.NodeInfo.KubeletVersion != "v"+version || node.Spec.Unschedulable {
			r.Errorf("Node %s runs %s, cordoned: %t", node.Name, node.Status.NodeInfo.KubeletVersion, node.Spec.Unschedulable)
		}
	}
	if len(r.Machines()) != machines || len(r.Cloud.Servers()) != machines {
		r.Errorf("want %d machines:\n%s", machines, r.Summary())
	}
}

func TestAnUpdateReplacesMachinesNewFirstAndWithinTheBudget(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.Busy(5, onOlder, func(spec *api.FleetSpec) { spec.Disruption.Budget = "2" })
		r.Must(start(r, "v"+newer))
		most, restarted := 0, false
		r.Until(30*time.Minute, "the update", func() bool {
			u := status(r)
			outgoing := len(slices.DeleteFunc(r.Machines(), func(m *api.Machine) bool { return !m.Outgoing() }))
			if most = max(most, outgoing); len(r.Machines(api.Ready)) < 5 || u.Updated == 0 && outgoing > 1 || u.Total != 5 {
				r.Fatalf("at %+v:\n%s", u, r.Summary())
			}
			if u.Updated > 1 && !restarted {
				restarted = true
				r.Crash()
				r.Start()
			}
			return u.State == api.UpdateDone
		})
		if wantAllOn(r, newer, 5); most != 2 || r.Cloud.Stats().Created != 10 || r.Running() != 5 {
			r.Errorf("%d machines were disrupted at once, and %d bought in all", most, r.Cloud.Stats().Created)
		}
	})
}

// Field case L4.
func TestAnUpdateWhoseMachinesNeverJoinHaltsAfterThreeTries(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.Busy(5, onOlder, func(spec *api.FleetSpec) {
			spec.Disruption.Budget, spec.JoinTimeout = "100%", new(api.Duration(time.Minute))
		})
		r.Cloud.Inject(func(f *emulator.Faults) { f.NoBoot = true })
		r.Must(start(r, newer))
		u := await(r, api.UpdateHalted)
		r.Pass(10 * time.Minute)
		wantAllOn(r, older, 5)
		if len(r.Machines(api.Failed)) != 3 || len(r.Cluster.Evictions()) > 0 || !strings.Contains(u.Message, "it reached Provisioned") {
			r.Fatalf("want three failures, no eviction and the last stage named, got %q:\n%s", u.Message, r.Summary())
		}
		if state := r.MustCall[api.Fleet](http.MethodGet, "/v1/fleets/pool", nil).Status.State; state != api.FleetFailed {
			r.Errorf("the Fleet is %s", state)
		}
		r.Cloud.Inject(func(f *emulator.Faults) { f.NoBoot = false })
		order(r, api.ResumeUpdate)
		await(r, api.UpdateDone)
		wantAllOn(r, newer, 5)
	})
}

func fleetSpec(r *rig.Rig) api.FleetSpec {
	return r.MustCall[api.Fleet](http.MethodGet, "/v1/fleets/pool", nil).Spec
}

func onOtherImage(r *rig.Rig) int {
	return len(slices.DeleteFunc(r.Machines(), func(m *api.Machine) bool { return m.Template.Image != otherImage }))
}

func TestAHaltedUpdateBuysWhatWorkedBefore(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.Busy(2, onOlder, func(spec *api.FleetSpec) { spec.JoinTimeout = new(api.Duration(time.Minute)) })
		r.Cloud.Inject(func(f *emulator.Faults) { f.NoBoot = true })
		r.MustCall[api.Update](http.MethodPost, path, api.UpdateRequest{KubernetesVersion: newer, Image: otherImage})
		await(r, api.UpdateHalted)
		r.Cloud.Inject(func(f *emulator.Faults) { f.NoBoot = false })
		r.Scale("web", 3)
		r.AwaitRunning(3)
		if wantAllOn(r, older, 3); onOtherImage(r) > 0 || status(r).State != api.UpdateHalted {
			r.Fatalf("want it still halted, and the old image bought: %+v", status(r))
		}
		order(r, api.ResumeUpdate)
		await(r, api.UpdateDone)
		if wantAllOn(r, newer, 3); onOtherImage(r) != 3 {
			r.Errorf("%d machines have the new image", onOtherImage(r))
		}
	})
}

func TestAnUpdateRollsOutAnImageThatTheCloudKnows(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.Busy(2, onOlder)
		_, err := r.Call[api.Update](http.MethodPost, path, api.UpdateRequest{Image: "misspelt"})
		if !api.Permanent(err) || !strings.Contains(err.Error(), "misspelt") || fleetSpec(r).Template.Image != "" {
			r.Fatalf("want an unknown image refused, got %v", err)
		}
		r.MustCall[api.Update](http.MethodPost, path, api.UpdateRequest{Image: otherImage})
		await(r, api.UpdateDone)
		if wantAllOn(r, older, 2); onOtherImage(r) != 2 || fleetSpec(r).Template.Image != otherImage || r.Running() != 2 {
			r.Errorf("want the Fleet and both machines on the image:\n%s", r.Summary())
		}
	})
}

func TestACancelledUpdateLeavesTheMachinesAsTheyAre(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.Busy(3)
		r.MustCall[api.Update](http.MethodPost, path, api.UpdateRequest{Image: otherImage})
		r.Until(10*time.Minute, "the second new machine to boot", func() bool { return r.Cloud.Stats().Created == 5 })
		order(r, api.CancelUpdate)
		order(r, api.CancelUpdate)
		r.Pass(10 * time.Minute)
		if wantAllOn(r, newer, 3); onOtherImage(r) != 1 || r.Running() != 3 || r.FleetStatus().State != api.FleetRunning {
			r.Fatalf("want one machine updated, and the one that was booting gone:\n%s", r.Summary())
		}
		if _, err := r.Call[api.Update](http.MethodPost, path+"/resume", nil); api.StatusOf(err) != http.StatusConflict {
			r.Errorf("resuming it: %v", err)
		}
		// The Fleet can be edited again.
		r.ApplyFleet(rig.OnlySmall)
		r.Must(start(r, ""))
		await(r, api.UpdateDone)
		if wantAllOn(r, newer, 3); onOtherImage(r) != 0 {
			r.Errorf("the next update left a machine out:\n%s", r.Summary())
		}
	})
}

func TestAnUpdateCanBePausedAndRolledBack(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.Busy(3, onOlder)
		r.Must(start(r, newer))
		r.Pass(time.Second)
		order(r, api.PauseUpdate)
		if r.Pass(10 * time.Minute); status(r).Updated != 1 {
			r.Fatalf("want only the machine that was under way finished: %+v", status(r))
		}
		order(r, api.ResumeUpdate)
		r.Pass(10 * time.Second)
		order(r, api.RollBackUpdate)
		order(r, api.RollBackUpdate)
		await(r, api.UpdateDone)
		wantAllOn(r, older, 3)
		if got := fleetSpec(r).KubernetesVersion; got != older {
			r.Errorf("the Fleet buys %s", got)
		}
	})
}

func TestAnUpdateRollsOutATemplateThatWasApplied(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.Busy(2)
		r.ApplyFleet(rig.OnlySmall, func(spec *api.FleetSpec) { spec.Template.Labels = map[string]string{"team": "a"} })
		r.Must(start(r, ""))
		if await(r, api.UpdateDone); r.Cloud.Stats().Created != 2 {
			r.Fatal("a label, which reaches running nodes, made machines be replaced")
		}
		r.ApplyFleet(rig.OnlySmall, func(spec *api.FleetSpec) { spec.Template.DiskGiB = 30 })
		r.Must(start(r, ""))
		u := await(r, api.UpdateDone)
		if wantAllOn(r, newer, 2); u.From.DiskGiB != 0 || r.Machines()[0].Template.DiskGiB != 30 || r.Machines()[1].Template.DiskGiB != 30 {
			r.Errorf("%+v:\n%s", u, r.Summary())
		}
	})
}

func TestAnUpdateNamesTheBudgetThatBlocksItAndRefusesConflictingEdits(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.Busy(1, onOlder)
		budget := r.Protect("keep", "web", 1)
		r.Must(start(r, newer))
		if r.Pass(time.Minute); !strings.Contains(status(r).Message, "default/keep") || r.Cloud.Stats().Created != 1 {
			r.Fatalf("want nothing bought and the budget named: %+v", status(r))
		}
		_, editErr := r.Call[api.Fleet](http.MethodPut, "/v1/fleets/pool", rig.NewFleet(rig.OnlySmall, onOlder))
		if startErr := start(r, "1.34.1"); api.StatusOf(editErr) != http.StatusConflict || api.StatusOf(startErr) != http.StatusConflict {
			r.Errorf("want both refused: %v; %v", editErr, startErr)
		}
		fleet := r.ApplyFleet(rig.OnlySmall, func(spec *api.FleetSpec) { spec.KubernetesVersion, spec.Description = newer, "harmless" })
		if fleet.Status.State != api.FleetUpdating {
			r.Errorf("the Fleet is %s", fleet.Status.State)
		}
		r.Cluster.Delete(budget)
		await(r, api.UpdateDone)
	})
}

func TestAnUpdateThatCouldNotFinishIsRefused(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.Busy(1, onOlder, func(spec *api.FleetSpec) { spec.Limits.Machines = new(1) })
		for version, says := range map[string]string{
			"1.35.0": "upgrade the control plane first", "1.30.9": "use 1.31 or later", "1.34": "write it in full", "../1.34.3": "write it in full",
			newer: "limits.machines",
		} {
			if err := start(r, version); !api.Permanent(err) || !strings.Contains(err.Error(), says) {
				r.Errorf("%s: want %q, got %v", version, says, err)
			}
		}
		tooNew := rig.NewFleet(func(spec *api.FleetSpec) { spec.KubernetesVersion = "1.35.0" })
		if _, err := r.Call[api.Fleet](http.MethodPut, "/v1/fleets/pool", tooNew); !api.Permanent(err) {
			r.Errorf("applying a version ahead of the control plane: %v", err)
		}
		if got := fleetSpec(r).KubernetesVersion; got != older {
			r.Errorf("a refusal left the Fleet at %s", got)
		}
	})
}

func TestAnUpdateWaitsForAnUpdatedMachineThatFails(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.Busy(2, onOlder, func(spec *api.FleetSpec) { spec.Repair.Enabled = new(false) })
		r.Must(start(r, newer))
		r.Pass(time.Second)
		order(r, api.PauseUpdate)
		r.Pass(2 * time.Minute)
		machines := r.Machines()
		updated := machines[slices.IndexFunc(machines, func(m *api.Machine) bool { return m.KubernetesVersion == newer })].Name
		r.Agents.SetReady(updated, false)
		r.Pass(time.Second)
		order(r, api.ResumeUpdate)
		if r.Pass(10 * time.Minute); r.Cloud.Stats().Created != 3 || !strings.Contains(status(r).Message, string(updated)) {
			r.Fatalf("want it to wait for %s: %+v", updated, status(r))
		}
		r.Agents.SetReady(updated, true)
		await(r, api.UpdateDone)
	})
}

func TestAMachineWithLocalDataIsUpgradedInPlace(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		m := r.Busy(1, onOlder, func(spec *api.FleetSpec) { spec.Limits.Machines = new(1) })[0]
		r.ClaimDisk(m.Name)
		r.Agents.NoUpgrades.Store(true)
		r.Must(start(r, newer))
		if r.Pass(20 * time.Minute); !strings.Contains(status(r).Message, "waiting for kubelet "+newer) || !r.Describe(m.Name).Live.Cordoned {
			r.Fatalf("want it cordoned until its kubelet is upgraded: %+v", status(r))
		}
		order(r, api.RollBackUpdate)
		await(r, api.UpdateDone)
		wantAllOn(r, older, 1)

		r.Agents.NoUpgrades.Store(false)
		r.Must(start(r, newer))
		await(r, api.UpdateDone)
		if wantAllOn(r, newer, 1); r.Describe(m.Name).Server.ID != m.Server.ID || r.Running() != 1 {
			r.Errorf("want the same server:\n%s", r.Summary())
		}
	})
}

type atQuota struct{ cloud.Driver }

func (atQuota) Headroom(context.Context, api.Offer) (cloud.Headroom, error) {
	return cloud.Headroom{Known: true, Quota: "CPUS"}, nil
}

func TestAnUpdateIsRefusedAtTheCloudsQuota(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.Busy(1, onOlder)
		if err := start(r, newer); api.StatusOf(err) != http.StatusConflict || !strings.Contains(err.Error(), "quota CPUS") {
			r.Errorf("want the quota named, got %v", err)
		}
	}, func(r *rig.Rig) { r.WrapDriver(func(d cloud.Driver) cloud.Driver { return atQuota{d} }) })
}

func TestSelfManagedMachinesAreUpgradedOneAtATimeAndNoFleetFollows(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		const path = "/v1/fleets/" + string(api.SelfManagedFleet) + "/update"
		r.ApplyFleet()
		for _, name := range []api.MachineName{"attic", "cellar"} {
			invitation, err := r.App().Desk.Invite(r.Context(), api.JoinTokenSpec{Name: name})
			r.Must(err)
			host := backend.Spec{Name: string(name), Offer: api.Offer{Arch: api.AMD64, CPU: 2, Memory: 4096}, UserData: "token='" + invitation.Token + "'"}
			_, err = r.Agents.Start(r.Context(), host)
			r.Must(err)
		}
		r.Pass(time.Minute)
		r.MustCall[api.Update](http.MethodPost, path, api.UpdateRequest{KubernetesVersion: older})
		r.Until(time.Minute, "the update", func() bool {
			if len(r.Machines(api.Ready)) == 0 {
				r.Fatal("both were out of service together")
			}
			return r.MustCall[api.Update](http.MethodGet, path, nil).State == api.UpdateDone
		})
		r.Pass(time.Second)
		for _, name := range []api.MachineName{"attic", "cellar"} {
			if node := r.App().View.Node(name); node.Status.NodeInfo.KubeletVersion != "v"+older || node.Spec.Unschedulable {
				r.Errorf("Node %s runs %s, cordoned: %t", name, node.Status.NodeInfo.KubeletVersion, node.Spec.Unschedulable)
			}
		}
		if got := fleetSpec(r).KubernetesVersion; got != newer {
			r.Errorf("the Fleet now buys %q", got)
		}
	})
}
