package successor_test

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"time"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

// spotSeller sells each of Hetzner's offers as spot too.
type spotSeller struct{ cloud.Driver }

func (s spotSeller) Offers(ctx context.Context, region api.Region, needs cloud.Needs) ([]api.Offer, error) {
	offers, err := s.Driver.Offers(ctx, region, needs)
	for _, o := range slices.Clone(offers) {
		o.CapacityType, o.HourlyCost = api.Spot, o.HourlyCost/4
		offers = append(offers, o)
	}
	return offers, err
}

func (spotSeller) Check(context.Context, *api.Fleet) error { return nil }

func withSpot(r *rig.Rig) { r.WrapDriver(func(d cloud.Driver) cloud.Driver { return spotSeller{d} }) }

func spot(spec *api.FleetSpec) {
	spec.CapacityTypes, spec.Regions, spec.Disruption.Budget = []api.CapacityType{api.Spot}, []api.Region{"hel1", "fsn1"}, "1"
}

func notify(r *rig.Rig, m *api.Machine, reclaimAt time.Time) {
	r.Agents.Tell(m.Name, func(report *agentapi.Report) { report.Notice = &agentapi.NoticeReport{ReclaimAt: reclaimAt} })
}

func wantBought(r *rig.Rig, ever, now int) {
	r.Helper()
	if r.Cloud.Stats().Created != ever || len(r.Cloud.Servers()) != now {
		r.Fatalf("want %d servers made and %d left, got %d made:\n%s", ever, now, r.Cloud.Stats().Created, r.Summary())
	}
}

// Field case L7.
func TestManyNoticesAtOnceAreAllServedAtOnceFromOtherOffers(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		old := r.Busy(5, spot, func(spec *api.FleetSpec) { spec.Regions = spec.Regions[:1] })
		r.ApplyFleet(rig.OnlySmall, spot, func(spec *api.FleetSpec) { spec.Limits.Machines = new(30) })
		for i, m := range append(old, old[0]) {
			notify(r, m, time.Now().Add(2*time.Minute+time.Duration(i)*time.Second))
		}
		r.Pass(2 * time.Second)
		if r.Cloud.Stats().Created != 10 || len(r.Cluster.Evictions()) != 5 {
			r.Fatalf("want five launches and five evictions within 2 s:\n%s", r.Summary())
		}
		r.Pass(5 * time.Minute)
		wantBought(r, 10, 5)
		for _, m := range r.Machines() {
			if m.OfferKey == old[0].OfferKey || m.CapacityType != api.Spot || r.Describe(m.Name).Live.Pods != 1 {
				r.Errorf("machine %s is %+v", m.Name, m.OfferKey)
			}
		}
	}, withSpot)
}

func TestAFixedCountGetsOneReplacementForANotice(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.OnlySmall, spot, func(spec *api.FleetSpec) { spec.Size.Count = new(2) })
		r.Until(5*time.Minute, "two machines", func() bool { return len(r.Machines(api.Ready)) == 2 })
		notify(r, r.Machines()[0], time.Now().Add(30*time.Second))
		r.Pass(5 * time.Minute)
		wantBought(r, 3, 2)
	}, withSpot)
}

func TestWithoutCompensationTheReplacementFollowsTheReclaim(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		m := r.Busy(1, spot, func(spec *api.FleetSpec) { spec.Spot.Compensation = new(false) })[0]
		r.Cloud.Inject(func(f *emulator.Faults) { f.DeleteTime = time.Minute })
		notify(r, m, time.Now().Add(2*time.Minute))
		if r.Pass(50 * time.Second); len(r.Cluster.Evictions()) != 1 {
			r.Error("the machine was not drained")
		}
		wantBought(r, 1, 1)
		r.AwaitRunning(1)
		wantBought(r, 2, 1)
	}, withSpot)
}

func TestAReplacementThatIsSoldOutMovesToTheNextOffer(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		m := r.Busy(1, spot)[0]
		r.ApplyFleet(spot)
		r.Cloud.Inject(func(f *emulator.Faults) { f.SoldOut = []api.InstanceType{"cx23"} })
		notify(r, m, time.Now().Add(2*time.Minute))
		if r.Pass(10 * time.Second); r.Cloud.Stats().Created != 2 {
			r.Fatalf("no replacement within 10 s:\n%s", r.Summary())
		}
		r.Pass(3 * time.Minute)
		wantBought(r, 2, 1)
	}, withSpot)
}

func TestAReplacementThatGetsANoticeItselfIsBoughtAgainOnce(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		m := r.Busy(1, spot)[0]
		r.Protect("keep", "web", 1)
		notify(r, m, time.Now().Add(2*time.Minute))
		r.Pass(time.Minute)
		notify(r, r.Machines(api.Ready)[0], time.Now().Add(2*time.Minute))
		r.Pass(5 * time.Minute)
		wantBought(r, 3, 1)
	}, withSpot)
}

func TestAFalseNoticeCostsOnlyTheMachineThatGaveIt(t *testing.T) {
	t.Run("an on-demand machine is not believed", func(t *testing.T) {
		rig.Run(t, func(r *rig.Rig) {
			notify(r, r.Busy(2)[0], time.Now())
			r.Pass(10 * time.Minute)
			wantBought(r, 2, 2)
		})
	})
	t.Run("a spot machine is replaced once, and cannot linger", func(t *testing.T) {
		rig.Run(t, func(r *rig.Rig) {
			machines := r.Busy(2, spot)
			r.Protect("keep", "web", 2)
			for year := range 50 {
				notify(r, machines[0], time.Now().AddDate(year+1, 0, 0))
				r.Pass(2 * time.Second)
			}
			r.Pass(30 * time.Second)
			if wantBought(r, 3, 2); r.Describe(machines[0].Name).Phase != api.Deleted || r.Describe(machines[1].Name).Phase != api.Ready {
				r.Errorf("want the other machine kept:\n%s", r.Summary())
			}
		}, withSpot)
	})
}

func TestRecreateWorksInAnyPhase(t *testing.T) {
	for phase, reach := range map[api.Phase]func(*rig.Rig) api.MachineName{
		api.Ready: func(r *rig.Rig) api.MachineName { return r.Busy(1)[0].Name },
		api.Provisioned: func(r *rig.Rig) api.MachineName {
			r.ApplyFleet(rig.OnlySmall)
			r.Deploy("web", 1, "1500m")
			r.Pass(10 * time.Second)
			return r.Machines()[0].Name
		},
		api.Draining: func(r *rig.Rig) api.MachineName {
			name := r.Busy(1)[0].Name
			r.Protect("keep", "web", 1)
			r.Must(r.Order(name, "drain"))
			return name
		},
		api.Suspended: func(r *rig.Rig) api.MachineName {
			name := r.Busy(1)[0].Name
			r.Scale("web", 0)
			r.Must(r.Order(name, "suspend"))
			return name
		},
		api.Failed: func(r *rig.Rig) api.MachineName {
			r.ApplyFleet(rig.OnlySmall)
			r.Cloud.Inject(func(f *emulator.Faults) { f.NoBoot = true })
			r.Deploy("web", 1, "1500m")
			r.Pass(10 * time.Second)
			r.Scale("web", 0)
			r.Cloud.Inject(func(f *emulator.Faults) { f.NoBoot = false })
			return r.Machines()[0].Name
		},
		api.Deleted: func(r *rig.Rig) api.MachineName {
			name := r.Busy(1)[0].Name
			r.Scale("web", 0)
			return r.MustCall[api.Machine](http.MethodDelete, "/v1/machines/"+string(name), nil).Name
		},
	} {
		t.Run(string(phase), func(t *testing.T) {
			rig.Run(t, func(r *rig.Rig) {
				name := reach(r)
				r.AwaitPhase(name, phase)
				r.Must(r.Order(name, "recreate"))
				r.Must(r.Order(name, "recreate"))
				r.Until(5*time.Minute, "the new machine", func() bool { m := r.Describe(name); return m.Phase.Gone() && m.Replacement.Done })
				if wantBought(r, 2, 1); len(r.Cloud.Snapshots()) > 0 || r.Machines()[0].InstanceType != "cx23" {
					r.Errorf("want one like machine and nothing else:\n%s", r.Summary())
				}
			})
		})
	}
}

func TestAtTheLimitTheOldMachineGoesFirst(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		name := r.Busy(1, func(spec *api.FleetSpec) { spec.Limits.Machines = new(1) })[0].Name
		r.Must(r.Order(name, "recreate"))
		r.Until(5*time.Minute, "the new machine", func() bool {
			if len(r.Cloud.Servers()) > 1 {
				r.Fatal("the limit was passed")
			}
			return r.Describe(name).Phase.Gone() && r.Running() == 1
		})
		r.Pass(2 * time.Minute)
		wantBought(r, 2, 1)
	})
}
