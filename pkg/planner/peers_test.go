package planner_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/pkg/planner"
	. "drover.dev/drover/pkg/planner/plannertest" //nolint:revive,staticcheck // the cases read as prose
)

func TestSpreadOverZones(t *testing.T) {
	web := Replicas(4, Pod("web", "100m", "1Mi", Spread(zone, 1)))
	t.Run("only the usable ones", func(t *testing.T) {
		expect(t, input(web, inZones(small, "a", "b")...), "small@a:2 small@b:2")
	})
	t.Run("a full node holds its zone open", func(t *testing.T) {
		in := input(web, inZones(small, "a", "b")...)
		in.Nodes = []planner.Node{node("full", Offer("small", "c", 2, 4096, 1), Pod("hog", "1900m", "1Mi"))}
		mentions(t, expect(t, in, "small@a:1 small@b:1 unplaced:2").Unplaced[0].Reason, "topology spread on "+zone)
	})
	t.Run("running replicas count, and room is used", func(t *testing.T) {
		in := input(web, inZones(small, "a", "b")...)
		in.Nodes = []planner.Node{node("old", small, Replicas(2, web[0])...)}
		expect(t, in, "old:1 small@b:3")
	})
	t.Run("no more zones than machines", func(t *testing.T) {
		in := input(Replicas(4, Pod("web", "900m", "1Mi", Spread(zone, 1))), inZones(small, "a", "b", "c")...)
		in.Limits.Machines = new(2)
		expect(t, in, "small@a:2 small@b:2")
	})
	t.Run("another revision does not count", func(t *testing.T) {
		revision := func(hash string) func(*corev1.Pod) {
			return func(pod *corev1.Pod) {
				pod.Labels["hash"], pod.Spec.TopologySpreadConstraints[0].MatchLabelKeys = hash, []string{"hash"}
			}
		}
		in := input(Replicas(2, Pod("web", "1m", "1Mi", Spread(zone, 1), revision("new"))), inZones(small, "a", "b")...)
		in.Nodes = []planner.Node{node("old", small, Replicas(5, Pod("web", "1m", "1Mi", Spread(zone, 1), revision("old")))...)}
		expect(t, in, "old:1 small@b:1")
	})
	t.Run("a wish is followed when buying, and never blocks", func(t *testing.T) {
		in := input(Replicas(4, Pod("web", "100m", "1Mi", Spread(zone, 1), func(pod *corev1.Pod) {
			pod.Spec.TopologySpreadConstraints[0].WhenUnsatisfiable = corev1.ScheduleAnyway
		})), inZones(small, "a", "b")...)
		in.Nodes = []planner.Node{node("full", Offer("small", "c", 2, 4096, 1), Pod("hog", "1900m", "1Mi"))}
		expect(t, in, "small@a:2 small@b:2")
	})
}

func TestRulesBetweenPods(t *testing.T) {
	tiny := func(app string, n int, changes ...func(*corev1.Pod)) []*corev1.Pod {
		return Replicas(n, Pod(app, "100m", "1Mi", changes...))
	}
	for _, tc := range []struct {
		name, want string
		pods       [][]*corev1.Pod
	}{
		{"spread over nodes", "small@a:2 small@a:2", [][]*corev1.Pod{tiny("web", 4, Spread(hostname, 2))}},
		{"one for each node, shared with others", "small@a:2 small@a:2", [][]*corev1.Pod{tiny("a", 2, Apart("a", hostname)), tiny("b", 2, Apart("b", hostname))}},
		{"one for each zone", "small@a:1 small@b:1 unplaced:1", [][]*corev1.Pod{tiny("db", 3, Apart("db", zone))}},
		{"away from another's zone", "small@a:1 small@b:3", [][]*corev1.Pod{tiny("web", 3), tiny("db", 1, Apart("web", zone))}},
		{"in another's zone", "small@b:4", [][]*corev1.Pod{tiny("web", 3, Near("db", zone)), tiny("db", 1, Select(zone, "b"))}},
		{"all on one node", "large@a:3", [][]*corev1.Pod{Replicas(3, Pod("mpi", "1", "1Mi", Near("mpi", hostname)))}},
		{"each beside its cache", "small@a:2 small@a:2", [][]*corev1.Pod{
			tiny("web", 2, Near("cache", hostname), Apart("web", hostname)), tiny("cache", 2, Apart("cache", hostname)),
		}},
		{"near nothing", "unplaced:1", [][]*corev1.Pod{tiny("web", 1, Near("absent", zone))}},
		{"one port", "small@a:1 small@a:1", [][]*corev1.Pod{tiny("a", 1, HostPort("", 80)), tiny("b", 1, HostPort("10.0.0.1", 80))}},
		{"one port on two addresses", "small@a:2", [][]*corev1.Pod{tiny("a", 1, HostPort("10.0.0.2", 80)), tiny("b", 1, HostPort("10.0.0.1", 80))}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			expect(t, input(slices.Concat(tc.pods...), append(inZones(small, "a", "b"), large)...), tc.want)
		})
	}
}

func TestADaemonsPortIsTaken(t *testing.T) {
	in := input(one(Pod("web", "1m", "1Mi", HostPort("", 80))), small)
	in.Daemons = one(Pod("ingress", "1m", "1Mi", Daemon, HostPort("", 80)))
	mentions(t, expect(t, in, "unplaced:1").Unplaced[0].Reason, "host port 80")
}

func TestAffinityReachesIntoTheNamespacesThatItSelects(t *testing.T) {
	db := Pod("db", "1900m", "1Mi", func(pod *corev1.Pod) { pod.Namespace = "data" })
	in := input(one(Pod("web", "1", "1Mi", Near("db", zone))), inZones(small, "a", "b")...)
	in.Nodes = []planner.Node{node("old", Offer("small", "b", 2, 4096, 1), db)}
	in.Namespaces = []*corev1.Namespace{{Name: "data", Labels: map[string]string{"tier": "storage"}}}
	expect(t, in, "unplaced:1")
	term := &in.Pods[0].Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution[0]
	term.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "storage"}}
	expect(t, in, "small@b:1")
}
