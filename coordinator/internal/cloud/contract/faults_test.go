package contract

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/coordinator/internal/cloud/drivers"
	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/lab/emulator/gcp"
	"drover.dev/drover/pkg/api"
)

func (e *emulated) wantServers(count int) {
	e.Helper()
	if held := e.cloud.Servers(); len(held) != count {
		e.Errorf("the cloud holds %d servers, want %d", len(held), count)
	}
}

func (e *emulated) wantUnknown(err error) {
	e.Helper()
	if err == nil || cloud.Refused(err) {
		e.Errorf("got %v, want an error that leaves the outcome open", err)
	}
}

// launchMany launches at once, and repeats a throttled call as the coordinator would.
func (e *emulated) launchMany(count int) {
	offer := e.cheapest(plain)
	var all sync.WaitGroup
	for range count {
		all.Go(func() {
			m := e.machineOf(offer)
			_, err := e.try(m)
			for errors.Is(err, cloud.ErrThrottled) {
				_, err = e.try(m)
			}
			if err != nil {
				e.Error(err)
			}
		})
	}
	all.Wait()
}

func TestARefusalSaysWhatItMeansAndLeavesNothing(t *testing.T) {
	for name, tc := range map[string]struct {
		faults func(*api.Machine) emulator.Faults
		want   error
	}{
		"a sold-out type": {func(m *api.Machine) emulator.Faults {
			return emulator.Faults{SoldOut: []api.InstanceType{m.InstanceType}}
		}, cloud.ErrNoStock},
		"a sold-out zone": {func(m *api.Machine) emulator.Faults { return emulator.Faults{SoldOutZones: []api.Zone{m.Zone}} }, cloud.ErrNoStock},
		"accepted, then fails": {func(*api.Machine) emulator.Faults {
			return emulator.Faults{FailedCreates: 1, CreateTime: 5 * time.Second}
		}, cloud.ErrNoStock},
		"quota":     {func(*api.Machine) emulator.Faults { return emulator.Faults{Quota: 1} }, cloud.ErrQuota},
		"throttled": {func(*api.Machine) emulator.Faults { return emulator.Faults{Throttled: 1} }, cloud.ErrThrottled},
	} {
		t.Run(name, func(t *testing.T) {
			onEach(t, func(e *emulated) {
				e.launch(e.machine())
				m := e.machine()
				e.inject(tc.faults(m))
				start := time.Now()
				if _, err := e.try(m); !errors.Is(err, tc.want) {
					e.Errorf("got %v, want %v", err, tc.want)
				}
				if took := time.Since(start); took > 0 && e.cloud.Faults().CreateTime == 0 {
					e.Errorf("the refusal took %s, want it at once", took)
				}
				e.wantServers(1)
			})
		})
	}
}

func TestWrongCredentialsAreDenied(t *testing.T) {
	onEach(t, func(e *emulated) {
		cfg := e.cloud.config("ours")
		key := gcp.Credentials("https://cloud.invalid").ServiceAccountKey
		cfg.Credentials = api.Credentials{Token: "wrong", AccessKeyID: "WRONG", SecretAccessKey: "wrong", ServiceAccountKey: strings.Replace(key, "drover@", "other@", 1)}
		driver, err := drivers.New(e.cloud.Provider, cfg)
		e.must(err)
		if _, err := driver.Regions(e.ctx); !errors.Is(err, cloud.ErrDenied) {
			e.Errorf("got %v, want %v", err, cloud.ErrDenied)
		}
	})
}

func TestALostReplyIsAnUnknownOutcomeAndARepeatAdoptsTheServer(t *testing.T) {
	for name, userData := range map[string]string{"the same call": userData, "other user data": userData + "# changed\n"} {
		t.Run(name, func(t *testing.T) {
			onEach(t, func(e *emulated) {
				m := e.machine()
				e.inject(emulator.Faults{LostReplies: 1, ListLag: 30 * time.Second, CreateTime: 5 * time.Second})
				_, err := e.try(m)
				e.wantUnknown(err)
				// A new leader remembers nothing.
				driver := e.open("ours")
				var server cloud.Server
				e.eventually("the repeat", func() (err error) {
					if server, err = driver.Create(e.ctx, cloud.Launch{Machine: m, UserData: userData}); cloud.Refused(err) {
						e.Fatalf("the repeat claims that nothing was made: %v", err)
					}
					return err
				})
				if made := e.cloud.Stats().Created; made != 1 || server.PublicIP != e.cloud.Servers()[0].Addresses.Public {
					e.Errorf("%d servers were made and the repeat gave %+v, want the first and only one", made, server)
				}
				e.awaitListed(server)
			})
		})
	}
}

func TestTwoLeadersAtOnceMakeOneServer(t *testing.T) {
	onEach(t, func(e *emulated) {
		m := e.machine()
		e.inject(emulator.Faults{CreateTime: 5 * time.Second})
		var both sync.WaitGroup
		for _, driver := range []cloud.Driver{e.open("ours"), e.open("ours")} {
			both.Go(func() {
				for range 5 {
					if _, err := driver.Create(e.ctx, cloud.Launch{Machine: m, UserData: userData}); err == nil {
						return
					}
				}
				e.Error("a leader never got the server")
			})
		}
		both.Wait()
		e.wantServers(1)
	})
}

func TestFailedPollsDoNotLoseAServer(t *testing.T) {
	onEach(t, func(e *emulated) {
		e.launch(e.machine())
		m := e.machine()
		e.inject(emulator.Faults{CreateTime: 3 * time.Minute})
		time.AfterFunc(100*time.Millisecond, func() { e.inject(emulator.Faults{Outage: true, Throttled: 3}) })
		time.AfterFunc(200*time.Second, func() { e.inject(emulator.Faults{}) })
		e.eventually("the server", func() error {
			_, err := e.try(m)
			if cloud.Refused(err) && e.cloud.Stats().Created == 2 && !errors.Is(err, cloud.ErrThrottled) {
				e.Fatalf("the server exists, but the driver says: %v", err)
			}
			return err
		})
		e.wantServers(2)
	})
}

func TestGivingUpOnACreateLeavesItsOutcomeOpen(t *testing.T) {
	onEach(t, func(e *emulated) {
		m := e.machine()
		e.inject(emulator.Faults{CreateTime: time.Minute})
		ctx, cancel := context.WithTimeout(e.ctx, 10*time.Second)
		defer cancel()
		_, err := e.Create(ctx, cloud.Launch{Machine: m, UserData: userData})
		e.wantUnknown(err)
	})
}

func TestADeleteSucceedsOnlyOnceTheServerIsGone(t *testing.T) {
	onEach(t, func(e *emulated) {
		server := e.launch(e.machine())
		e.inject(emulator.Faults{FailedDeletes: 1, DeleteTime: 90 * time.Second})
		if err := e.Delete(e.ctx, server); err == nil {
			e.Error("a delete that failed was taken for done")
		}
		e.wantServers(1)
		e.must(e.Delete(e.ctx, server))
		e.wantServers(0)
	})
}

func TestDeletingAServerThatReadsDoNotShowYetNeverLeaksIt(t *testing.T) {
	onEach(t, func(e *emulated) {
		server := e.launch(e.machine())
		e.inject(emulator.Faults{ListLag: 30 * time.Second})
		e.remove(server)
		e.wantServers(0)
	})
}

func TestAReclaimedServerIsNotListedAndItsDeleteSucceeds(t *testing.T) {
	onEach(t, func(e *emulated) {
		m := e.machine()
		server := e.launch(m)
		e.must(e.cloud.Reclaim(string(m.Name), time.Second))
		e.awaitListed()
		e.must(e.Delete(e.ctx, server))
		time.Sleep(2 * time.Hour)
		e.must(e.Delete(e.ctx, server))
	})
}

func TestAnOutageIsNeverAnEmptyAnswer(t *testing.T) {
	onEach(t, func(e *emulated) {
		server := e.launch(e.machine())
		snapshot, err := e.TakeSnapshot(e.ctx, server, "one")
		e.must(err)
		time.Sleep(time.Hour)
		e.inject(emulator.Faults{Outage: true})
		_, listErr := e.List(e.ctx, e.regions())
		_, snapshotsErr := e.ListSnapshots(e.ctx, e.regions())
		_, confirmErr := e.ConfirmSnapshot(e.ctx, snapshot)
		for _, err := range []error{
			listErr, snapshotsErr, confirmErr, e.Delete(e.ctx, server), e.DeleteSnapshot(e.ctx, snapshot), e.Detach(e.ctx, server, emulator.Given), e.Release(e.ctx, e.fleet),
		} {
			e.wantUnknown(err)
		}
	})
}

func TestASnapshotIsReadyOnlyWhenItIsComplete(t *testing.T) {
	onEach(t, func(e *emulated) {
		server := e.launch(e.machine())
		e.inject(emulator.Faults{LostSnapshotReplies: 1, FailedSnapshots: 1, SnapshotTime: 5 * time.Minute})
		_, err := e.TakeSnapshot(e.ctx, server, "one")
		e.wantUnknown(err)
		first, err := e.TakeSnapshot(e.ctx, server, "one")
		if e.must(err); len(e.cloud.Snapshots()) != 1 || first.State != cloud.SnapshotPending {
			e.Errorf("the repeat gave %+v and the cloud holds %v, want one that is pending", first, e.cloud.Snapshots())
		}
		if first = e.awaitOutcome(first); first.State != cloud.SnapshotFailed {
			e.Errorf("a broken snapshot is %s", first.State)
		}
		second, err := e.TakeSnapshot(e.ctx, server, "two")
		e.must(err)
		if second = e.awaitOutcome(second); second.ID == first.ID || second.State != cloud.SnapshotReady || second.SizeGiB != emulator.SnapshotGiB {
			e.Errorf("a new key gave %+v, want a new and complete snapshot", second)
		}
	})
}

func TestRestoringASnapshotThatIsGoneIsRefused(t *testing.T) {
	onEach(t, func(e *emulated) {
		m := e.machine()
		server := e.launch(m)
		snapshot, err := e.TakeSnapshot(e.ctx, server, "one")
		e.must(err)
		e.must(errors.Join(e.DeleteSnapshot(e.ctx, e.awaitOutcome(snapshot)), e.Delete(e.ctx, server)))
		if _, err := e.Create(e.ctx, cloud.Launch{Machine: m, UserData: userData, Snapshot: snapshot.ID, Serial: 1}); !errors.Is(err, cloud.ErrInvalid) {
			e.Errorf("got %v, want %v rather than a blank disk", err, cloud.ErrInvalid)
		}
		e.wantServers(0)
	})
}

func TestAListFollowsEveryPageAndABurstIsNeverThrottled(t *testing.T) {
	onEach(t, func(e *emulated) {
		e.inject(emulator.Faults{CreateTime: 20 * time.Second})
		const machines = 110
		e.launchMany(machines)
		if stats := e.cloud.Stats(); stats.Throttled > 0 || stats.Calls > 4*machines {
			e.Errorf("%d launches took %+v, want under 4 calls each and none throttled", machines, stats)
		}
		listed, err := e.List(e.ctx, e.regions())
		if e.must(err); len(listed) != machines {
			e.Errorf("%d servers are listed, want %d", len(listed), machines)
		}
	})
}

func TestWhenOneCallerIsThrottledAllBackOffAndComeBackApart(t *testing.T) {
	onEach(t, func(e *emulated) {
		e.launch(e.machine())
		e.inject(emulator.Faults{Throttled: 1})
		if _, err := e.try(e.machine()); !errors.Is(err, cloud.ErrThrottled) {
			e.Fatalf("got %v, want %v", err, cloud.ErrThrottled)
		}
		start, before := time.Now(), len(e.cloud.calls())
		e.launchMany(3)
		var created []time.Duration
		for _, server := range e.cloud.Servers()[1:] {
			created = append(created, server.Created.Sub(start))
		}
		if slices.Min(created) < time.Second || len(slices.Compact(created)) != 3 {
			e.Errorf("the launches came after %v in %d calls, want each at its own time after a pause", created, len(e.cloud.calls())-before)
		}
	})
}
