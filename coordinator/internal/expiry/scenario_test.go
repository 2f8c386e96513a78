package expiry_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/api"
)

func told(r *rig.Rig, subject string) []api.Notification {
	r.Helper()
	return slices.DeleteFunc(r.MustCall[[]api.Notification](http.MethodGet, "/v1/notifications?unread=true", nil),
		func(n api.Notification) bool { return !strings.Contains(n.Subject, subject) })
}

func lifetime(then api.Ending) func(*api.FleetSpec) {
	return func(s *api.FleetSpec) { s.Lifetime = &api.Lifetime{After: api.Duration(10 * time.Minute), Then: then} }
}

// away lets time go by with the coordinator down, which costs the test far less.
func away(r *rig.Rig, d time.Duration) {
	r.Crash()
	r.Pass(d)
	r.Start()
	r.Pass(time.Minute)
}

func TestTheEndingsOfALifetime(t *testing.T) {
	for then, want := range map[api.Ending]struct {
		phase   api.Phase
		servers int
	}{api.EndDelete: {api.Deleted, 1}, api.EndReplace: {api.Deleted, 1}, api.EndSuspend: {api.Suspended, 0}} {
		t.Run(string(then), func(t *testing.T) {
			rig.Run(t, func(r *rig.Rig) {
				r.ApplyFleet(rig.FixedCount(1), lifetime(then))
				if r.Pass(9*time.Minute + 55*time.Second); len(r.Machines(api.Ready)) != 1 || r.Cloud.Stats().Created != 1 {
					r.Fatalf("it ended early:\n%s", r.Summary())
				}
				r.Pass(5 * time.Minute)
				if len(r.Machines(want.phase)) != 1 || len(r.Cloud.Servers()) != want.servers || len(told(r, "being")) != 1 {
					r.Errorf("want it %s, %d servers and one notification, got %+v:\n%s", want.phase, want.servers, told(r, ""), r.Summary())
				}
			})
		})
	}
}

func TestALifetimeDeletesNoLocalVolume(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.FixedCount(1), lifetime(api.EndDelete))
		r.AwaitSize(1)
		r.ClaimDisk(r.Machines()[0].Name)
		r.Pass(20 * time.Minute)
		if got := told(r, "overdue"); len(r.Machines(api.Ready)) != 1 || len(got) != 1 || !strings.Contains(got[0].Message, "PersistentVolume data") {
			r.Errorf("got %+v:\n%s", got, r.Summary())
		}
	})
}

func ending(at time.Time) func(*api.FleetSpec) {
	return func(s *api.FleetSpec) {
		s.End = &api.End{Date: api.WallTime(at.UTC().Format(time.DateTime)), Retention: new(api.Duration(25 * time.Hour))}
	}
}

func endedFleet(r *rig.Rig) {
	r.ApplyFleet(rig.FixedCount(2), ending(time.Now().Add(10*time.Minute)))
	r.Pass(15 * time.Minute)
	if len(r.Machines(api.Suspended)) != 2 || len(r.Cloud.Servers()) != 0 || len(told(r, "ends at")) != 1 || len(told(r, "has ended")) != 1 {
		r.Fatalf("want both machines suspended after a warning, got %+v:\n%s", told(r, ""), r.Summary())
	}
}

func TestAnEndedFleetsMachinesResumeOnceItIsExtended(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		endedFleet(r)
		resume := "/v1/machines/" + string(r.Machines()[0].Name) + "/resume"
		if _, err := r.Call[api.Machine](http.MethodPost, resume, nil); api.StatusOf(err) != http.StatusConflict {
			r.Errorf("resuming gave %v, want a refusal", err)
		}
		r.ApplyFleet(rig.FixedCount(2), ending(time.Now().AddDate(1, 0, 0)))
		away(r, 26*time.Hour)
		r.MustCall[api.Machine](http.MethodPost, resume, nil)
		r.Until(5*time.Minute, "the resumption", func() bool { return len(r.Machines(api.Ready)) == 1 })
		if status := r.FleetStatus(); status.Machines != 1 || status.Suspended != 1 {
			r.Errorf("status = %+v", status)
		}
	})
}

func TestSnapshotsGoAfterTheRetentionAndAWarning(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		endedFleet(r)
		if away(r, 2*time.Hour); len(r.Machines(api.Suspended)) != 2 || len(told(r, "will be deleted for good")) != 1 {
			r.Fatalf("want one warning for both, got %+v:\n%s", told(r, ""), r.Summary())
		}
		if away(r, 23*time.Hour); len(r.Machines()) != 0 || len(told(r, "being deleted for good")) != 1 {
			r.Errorf("want them gone, got %+v:\n%s", told(r, ""), r.Summary())
		}
	})
}

func TestDeletingAFleetSaysWhatIsLostAndNeedsConsentForLocalData(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		endedFleet(r)
		r.ClaimDisk(r.Machines()[0].Name)
		r.Pass(time.Second)
		if loss := r.MustCall[api.FleetLoss](http.MethodGet, "/v1/fleets/pool/loss", nil); len(loss.Suspended) != 2 || len(loss.LocalVolumes) != 1 {
			r.Errorf("loss = %+v", loss)
		}
		if _, err := r.Call[api.Fleet](http.MethodDelete, "/v1/fleets/pool", nil); api.StatusOf(err) != http.StatusConflict || len(r.Machines(api.Suspended)) != 2 {
			r.Fatalf("without consent, got %v:\n%s", err, r.Summary())
		}
		r.MustCall[api.Fleet](http.MethodDelete, "/v1/fleets/pool?deleteLocalData=true", nil)
		r.Until(time.Minute, "the Fleet to go", func() bool { return len(r.Status().Fleets)+len(r.Machines()) == 0 })
	})
}

func TestFailedMachinesAreReportedOnce(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.Cloud.Inject(func(f *emulator.Faults) { f.NoBoot = true })
		r.ApplyFleet(rig.FixedCount(2), func(s *api.FleetSpec) { s.JoinTimeout = new(api.Duration(time.Minute)) })
		r.Pass(5 * time.Minute)
		got := told(r, "failed")
		if len(got) != 1 || got[0].Severity != api.SeverityFailure || len(r.Machines(api.Failed)) < 4 {
			r.Fatalf("got %+v:\n%s", got, r.Summary())
		}
		r.MustCall[[]api.Notification](http.MethodPost, "/v1/notifications/read", api.MarkRead{IDs: []api.NotificationID{got[0].ID}})
		if left := told(r, "failed"); len(left) > 0 {
			r.Errorf("still unread: %+v", left)
		}
	})
}
