package app_test

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"time"

	"drover.dev/drover/coordinator/internal/orphans"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/lab/backend"
	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/api"
)

func TestALostCreateReplyAndACrashEndWithOneMachine(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet()
		r.Cloud.Inject(func(f *emulator.Faults) { f.LostReplies, f.ListLag = 1, 30*time.Second })
		r.Deploy("web", 1, "1")
		r.Until(time.Second, "the create call", func() bool { return len(r.Cloud.Servers()) == 1 })
		r.Crash()
		r.Start()
		r.AwaitRunning(1)
		r.Pass(10 * time.Minute)
		machines, servers := records.Machines.All(r.Store.State()), r.Cloud.Servers()
		if len(machines) != 1 || r.Cloud.Stats().Created != 1 || len(servers) != 1 || string(machines[0].Server.ID) != strconv.FormatInt(servers[0].ID, 10) {
			r.Errorf("want one record of one server:\n%s", r.Summary())
		}
	})
}

func TestARepeatedCreateThatIsRefusedDoesNotHideTheFirstServer(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet()
		// The first server fills the quota, so the repeat is refused while no list shows it.
		r.Cloud.Inject(func(f *emulator.Faults) { f.LostReplies, f.ListLag, f.Quota = 1, 30*time.Second, 1 })
		r.Deploy("web", 1, "1")
		r.AwaitRunning(1)
		r.Pass(2 * time.Minute)
		machines, servers := r.Machines(), r.Cloud.Servers()
		if len(machines) != 1 || len(servers) != 1 || string(machines[0].Server.ID) != strconv.FormatInt(servers[0].ID, 10) {
			r.Errorf("want one record of one server:\n%s", r.Summary())
		}
	})
}

func TestDeletingAMachineWhoseCreateWentUnansweredLeaksNothing(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet()
		r.Cloud.Inject(func(f *emulator.Faults) { f.LostReplies, f.ListLag = 1, 30*time.Second })
		r.Deploy("web", 1, "1")
		r.Until(time.Second, "the create call", func() bool { return len(r.Cloud.Servers()) == 1 })
		r.MustCall[api.Fleet](http.MethodDelete, "/v1/fleets/pool", nil)
		r.Until(3*time.Minute, "the machine to go", func() bool { return len(r.Machines()) == 0 })
		if len(r.Cloud.Servers()) != 0 {
			r.Errorf("the record went before the server:\n%s", r.Summary())
		}
	})
}

// The coordinator dies once after each commit and once after each cloud call of a machine's whole life.
func TestACrashAtAnyStepLeavesNoDuplicateAndNoLeak(t *testing.T) {
	for step, crashed := 1, true; crashed; step++ {
		crashed = false
		t.Run(fmt.Sprint("step ", step), func(t *testing.T) {
			rig.Run(t, func(r *rig.Rig) {
				r.ApplyFleet(rig.QuickScaleDown)
				r.Cloud.Inject(func(f *emulator.Faults) {
					f.CreateTime, f.DeleteTime, f.ListLag = 2*time.Second, 2*time.Second, 10*time.Second
				})
				died := r.CrashAfter(step)
				await := func(what string, done func() bool) {
					r.Until(15*time.Minute, what, func() bool {
						if r.Down() {
							r.Crash()
							r.Start()
						}
						return done()
					})
				}
				r.Deploy("web", 1, "1")
				await("the pod", func() bool { return r.Running() == 1 })
				r.Scale("web", 0)
				await("the machine to go", func() bool { return len(r.Machines()) == 0 })
				if crashed = died(); r.Cloud.Stats().Created != 1 || len(r.Cloud.Servers()) != 0 {
					r.Errorf("want one server made and none left, got %+v:\n%s", r.Cloud.Stats(), r.Summary())
				}
			})
		})
		if !crashed && step < 10 {
			t.Fatalf("a machine's life had only %d steps to crash at", step-1)
		}
	}
}

func plant(r *rig.Rig, name string, cluster api.ClusterID) {
	_, err := r.Cloud.Create(r.Context(), backend.Spec{Name: name, Offer: r.Cloud.Offers[0]}, map[string]string{
		"drover.dev/cluster": string(cluster), "drover.dev/machine": name,
	})
	r.Must(err)
}

func holds(r *rig.Rig, name string) bool {
	return slices.ContainsFunc(r.Cloud.Servers(), func(s emulator.Server) bool { return s.Name == name })
}

func TestOnlyATrueOrphanIsDeletedAndOnlyAfterAGracePeriod(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.OnlySmall)
		r.Deploy("web", 10, "1500m")
		r.AwaitRunning(10)
		plant(r, "orphan", rig.ClusterID)
		plant(r, "foreign", "another")
		if r.Pass(orphans.Grace - time.Minute); !holds(r, "orphan") {
			r.Fatal("the orphan went before its grace period ended")
		}
		r.Until(5*time.Minute, "the orphan to go", func() bool { return !holds(r, "orphan") })
		if r.Pass(10 * time.Minute); len(r.Cloud.Servers()) != 11 || !holds(r, "foreign") {
			r.Errorf("want our ten and the other cluster's one:\n%s", r.Summary())
		}
	})
}

func TestNothingIsSweptByACoordinatorThatHasLostItsRecords(t *testing.T) {
	for name, blind := range map[string]bool{"the cluster shows the Nodes": false, "the cluster cannot be seen": true} {
		t.Run(name, func(t *testing.T) {
			rig.Run(t, func(r *rig.Rig) {
				r.ApplyFleet(rig.OnlySmall)
				r.Deploy("web", 10, "1500m")
				r.AwaitRunning(10)
				r.Crash()
				r.Must(r.Store.Update(r.Context(), func(tx *store.Tx) error {
					for _, m := range r.Machines() {
						records.Machines.Delete(tx, m.Name)
					}
					return nil
				}))
				r.Cluster.SetDown(blind)
				r.Start()
				if r.Pass(3 * orphans.Grace); len(r.Cloud.Servers()) != 10 {
					r.Errorf("want all ten servers kept:\n%s", r.Summary())
				}
			})
		})
	}
}

func TestWithoutSightOfTheClusterOnlyAnOperatorsDeleteGoesAhead(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.OnlySmall, rig.QuickScaleDown)
		r.Deploy("web", 2, "1500m")
		r.AwaitRunning(2)
		r.Scale("web", 0)
		r.Pass(10 * time.Second)
		r.Cluster.SetDown(true)
		if r.Pass(10 * time.Minute); len(r.Machines(api.Ready)) != 2 {
			r.Fatalf("a machine was removed on the word of a stale view:\n%s", r.Summary())
		}
		r.MustCall[api.Machine](http.MethodDelete, "/v1/machines/"+string(r.Machines()[0].Name), nil)
		r.Until(20*time.Second, "the bill to stop", func() bool { return len(r.Cloud.Servers()) == 1 })
		r.Cluster.SetDown(false)
		wantNothingLeft(r)
	})
}
