package lifecycle

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/pkg/api"
)

func TestWhatTheFirstEvictionWaitsFor(t *testing.T) {
	start := time.Unix(600, 0)
	balanced := func(m *api.Machine, _ *Facts) { m.Balancers = []string{"front"} }
	underNotice := func(r *api.Replacement) func(*api.Machine, *Facts) {
		return func(m *api.Machine, f *Facts) {
			balanced(m, f)
			m.Notice, m.Replacement, f.Node.Spec.Unschedulable = &api.Notice{ReclaimAt: start.Add(time.Minute)}, r, false
		}
	}
	for _, tc := range []struct {
		name      string
		voluntary bool
		after     time.Duration
		given     func(*api.Machine, *Facts)
		evicts    bool
	}{
		{"nothing, once cordoned", true, 0, func(*api.Machine, *Facts) {}, true},
		{"its own cordon", true, 0, func(_ *api.Machine, f *Facts) { f.Node.Spec.Unschedulable = false }, false},
		{"the cordon of its fellows", true, 0, func(_ *api.Machine, f *Facts) { f.FellowsOpen = true }, false},
		{"its load balancer", true, 5 * time.Minute, balanced, false},
		{"its load balancer, when forced", false, 29 * time.Second, balanced, false},
		{"no load balancer for long, when forced", false, 30 * time.Second, balanced, true},
		{"nothing under a notice", false, 0, underNotice(nil), true},
		{"the order for its replacement", false, 0, underNotice(&api.Replacement{}), false},
		{"that order for a second at most", false, time.Second, underNotice(&api.Replacement{}), true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			m := &api.Machine{Role: api.Worker, Phase: api.Ready}
			Remove(m, api.Removal{Voluntary: tc.voluntary}, start)
			f := Facts{Node: &corev1.Node{Spec: corev1.NodeSpec{Unschedulable: true}}, SeeingSince: start}
			tc.given(m, &f)
			if step := Next(m, f, start.Add(tc.after)); step.Change != nil {
				step.Change(m)
			}
			if m.Removal.Evicting != tc.evicts {
				t.Errorf("evicting = %t, want %t", m.Removal.Evicting, tc.evicts)
			}
		})
	}
}

func TestALongHistoryKeepsTheLatestStart(t *testing.T) {
	m, now := &api.Machine{}, time.Unix(600, 0)
	m.Enter(api.Provisioning, now)
	for range 10 {
		now = now.Add(time.Hour)
		m.Enter(api.Suspended, now)
		m.Enter(api.Resuming, now)
		m.Advance(api.Ready, now.Add(time.Minute))
		for range 20 {
			m.Enter(api.Draining, now.Add(2*time.Minute))
			m.Enter(api.Ready, now.Add(2*time.Minute))
		}
		if !m.Started().Equal(now) || !m.Reached(api.Ready).Equal(now.Add(time.Minute)) || len(m.Stages) > 32 {
			t.Fatalf("resumed at %s, and the stages are %v", now, m.Stages)
		}
	}
}
