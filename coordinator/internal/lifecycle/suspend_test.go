package lifecycle_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

// idle returns a Ready machine with local data and no pod, so that nothing else is bought and it is not scaled down.
func idle(r *rig.Rig, edits ...func(*api.FleetSpec)) *api.Machine {
	m := r.Busy(1, edits...)[0]
	r.ClaimDisk(m.Name)
	r.Scale("web", 0)
	r.AwaitRunning(0)
	return m
}

func suspended(r *rig.Rig, edits ...func(*api.FleetSpec)) api.Machine {
	name := idle(r, edits...).Name
	r.Must(r.Order(name, "suspend"))
	return r.AwaitPhase(name, api.Suspended)
}

func wantInCloud(r *rig.Rig, servers, snapshots int) {
	r.Helper()
	if r.Pass(time.Minute); len(r.Cloud.Servers()) != servers || len(r.Cloud.Snapshots()) != snapshots {
		r.Fatalf("want %d servers and %d snapshots, got snapshots %+v and\n%s", servers, snapshots, r.Cloud.Snapshots(), r.Summary())
	}
}

func TestASuspendedMachineComesBackAsItselfOnANewServer(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		before := idle(r)
		own := corev1.Taint{Key: "example.com/db", Effect: corev1.TaintEffectNoSchedule}
		editNode(r, before.Name, func(n *corev1.Node) {
			n.Labels["example.com/rack"], n.Spec.Taints = "7", append(n.Spec.Taints, own)
		})
		r.Cloud.Inject(func(f *emulator.Faults) { f.SnapshotTime = 5 * time.Minute })
		r.Must(r.Order(before.Name, "suspend"))
		r.Pass(3 * time.Minute)
		wantInCloud(r, 1, 1)
		m := r.AwaitPhase(before.Name, api.Suspended)
		wantInCloud(r, 0, 1)
		usage := records.UsageOf(r.Store.State()).Total
		if m.Suspension.HourlyCost <= 0 || usage != (api.Usage{}) || r.Status().HourlyCost >= before.HourlyCost || r.App().View.Node(m.Name) != nil {
			r.Errorf("want a storage cost, no running cost and no Node: %+v, %+v", m.Suspension, usage)
		}

		r.Crash()
		time.Sleep(time.Hour)
		r.Start()
		r.Must(r.Order(m.Name, "resume"))
		after := r.AwaitPhase(m.Name, api.Ready)
		wantInCloud(r, 1, 0)
		node := r.App().View.NodeOf(&after)
		if after.ID != before.ID || after.OverlayIP != before.OverlayIP || after.Server.ID == before.Server.ID || after.Enrolment.KeyHash == before.Enrolment.KeyHash {
			r.Errorf("before: %+v\nafter: %+v", before, after)
		}
		if node.Labels["example.com/rack"] != "7" || len(node.Spec.Taints) != 1 || node.Spec.Taints[0] != own || node.Spec.Unschedulable {
			r.Errorf("the Node did not come back as it was: %v, %+v", node.Labels, node.Spec)
		}
	})
}

func TestASuspensionThatFailsReturnsTheMachineToService(t *testing.T) {
	for says, fault := range map[string]func(*rig.Rig){
		"the cloud failed to make snapshot": func(r *rig.Rig) { r.Cloud.Inject(func(f *emulator.Faults) { f.FailedSnapshots = 1 }) },
		"did not stop its services: busy": func(r *rig.Rig) {
			r.Agents.OnDesired = func(_ *agentapi.Desired, report *agentapi.Report) { report.Quiet, report.Error = "", "busy" }
		},
	} {
		t.Run(says, func(t *testing.T) {
			rig.Run(t, func(r *rig.Rig) {
				fault(r)
				name := idle(r).Name
				r.Must(r.Order(name, "suspend"))
				m := r.AwaitPhase(name, api.Ready)
				wantInCloud(r, 1, 0)
				told := strings.Join(r.Told(api.SeverityFailure), "\n")
				if !strings.Contains(m.CalledOff.Reason, says) || !strings.Contains(told, says) || r.Describe(name).Live.Cordoned {
					r.Errorf("want it open again, and the operator told: %+v, %q", m.CalledOff, told)
				}
			})
		})
	}
}

func TestASuspensionRidesOutTheCloudsFaults(t *testing.T) {
	for name, fault := range map[string]func(*emulator.Faults){
		"a lost snapshot reply": func(f *emulator.Faults) { f.LostSnapshotReplies = 1 },
		"throttling":            func(f *emulator.Faults) { f.Throttled = 5 },
		"failed deletes":        func(f *emulator.Faults) { f.FailedDeletes = 2 },
	} {
		t.Run(name, func(t *testing.T) {
			rig.Run(t, func(r *rig.Rig) {
				m := idle(r)
				r.Cloud.Inject(fault)
				r.Must(r.Order(m.Name, "suspend"))
				r.AwaitPhase(m.Name, api.Suspended)
				wantInCloud(r, 0, 1)
				r.Must(remove(r, m.Name, "?deleteLocalData=true"))
				wantInCloud(r, 0, 0)
			})
		})
	}
}

func TestAMachineWithADeadAgentIsSuspendedWithAWarning(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		name := idle(r).Name
		r.Must(r.Agents.PowerOff(r.Context(), string(name)))
		r.Must(r.Order(name, "suspend"))
		if m := r.AwaitPhase(name, api.Suspended); !strings.Contains(m.Removal.Warning, "not flushed") {
			r.Errorf("warning = %q", m.Removal.Warning)
		}
	})
}

func TestAResumptionThatFailsKeepsTheSnapshotForAnotherTry(t *testing.T) {
	for says, fault := range map[string]func(*emulator.Faults){
		"out of stock":    func(f *emulator.Faults) { f.SoldOut = []api.InstanceType{"cx23"} },
		"it never called": func(f *emulator.Faults) { f.NoBoot = true },
	} {
		t.Run(says, func(t *testing.T) {
			rig.Run(t, func(r *rig.Rig) {
				name := suspended(r).Name
				r.Cloud.Inject(fault)
				r.Must(r.Order(name, "resume"))
				if m := r.AwaitPhase(name, api.Suspended); !strings.Contains(m.CalledOff.Reason, says) {
					r.Errorf("reason = %q", m.CalledOff.Reason)
				}
				wantInCloud(r, 0, 1)
				r.Cloud.Inject(func(f *emulator.Faults) { *f = emulator.Faults{} })
				r.Must(r.Order(name, "resume"))
				r.AwaitPhase(name, api.Ready)
				wantInCloud(r, 1, 0)
			})
		})
	}
}

func TestResumingKeepsToTheLimitsAndMayChangeTheType(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		m := suspended(r, func(spec *api.FleetSpec) { spec.Limits.Machines = new(1) })
		r.Scale("web", 1)
		r.AwaitRunning(1)
		if err := r.Order(m.Name, "resume"); api.StatusOf(err) != http.StatusConflict || !strings.Contains(err.Error(), "limits.machines") {
			r.Fatalf("want the limit named, got %v", err)
		}
		r.ApplyFleet()
		if err := r.Order(m.Name, "resume?instanceType=cax21"); !api.Permanent(err) || !strings.Contains(err.Error(), "amd64") {
			r.Fatalf("want another architecture refused, got %v", err)
		}
		r.Must(r.Order(m.Name, "resume?instanceType=cx33"))
		if got := r.AwaitPhase(m.Name, api.Ready); got.InstanceType != "cx33" || got.HourlyCost <= m.HourlyCost {
			r.Errorf("it came back as %+v", got.Offer)
		}
	})
}

// crashAtEachStep runs a scenario once for each of its commits and cloud calls, with the coordinator dying there.
func crashAtEachStep(t *testing.T, atLeast int, prepare func(*rig.Rig) (scenario func(await func(string, func() bool)))) {
	t.Helper()
	for step, crashed := 1, true; crashed; step++ {
		crashed = false
		t.Run(fmt.Sprint("step ", step), func(t *testing.T) {
			rig.Run(t, func(r *rig.Rig) {
				scenario := prepare(r)
				died := r.CrashAfter(step)
				scenario(func(what string, done func() bool) {
					r.Until(20*time.Minute, what, func() bool {
						if r.Down() {
							restart(r)
						}
						return done()
					})
				})
				crashed = died()
			})
		})
		if !crashed && step < atLeast {
			t.Fatalf("there were only %d steps to crash at", step-1)
		}
	}
}

func TestACrashAtAnyStepOfSuspendAndResumeLosesAndLeaksNothing(t *testing.T) {
	crashAtEachStep(t, 15, func(r *rig.Rig) func(func(string, func() bool)) {
		name := idle(r).Name
		return func(await func(string, func() bool)) {
			holds := func(phase api.Phase, servers, snapshots int) func() bool {
				return func() bool {
					if len(r.Cloud.Servers())+len(r.Cloud.Snapshots()) == 0 {
						r.Fatal("the machine's data is nowhere")
					}
					return len(r.Machines(phase)) == 1 && len(r.Cloud.Servers()) == servers && len(r.Cloud.Snapshots()) == snapshots
				}
			}
			await("the order to suspend", func() bool { return r.Order(name, "suspend") == nil })
			await("one snapshot", holds(api.Suspended, 0, 1))
			await("the order to resume", func() bool { return r.Order(name, "resume") == nil })
			await("one server", holds(api.Ready, 1, 0))
		}
	})
}
