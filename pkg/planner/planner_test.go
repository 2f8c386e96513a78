package planner_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
	. "drover.dev/drover/pkg/planner/plannertest" //nolint:revive,staticcheck // the cases read as prose
)

const (
	fleet    = "main"
	zone     = corev1.LabelTopologyZone
	hostname = corev1.LabelHostname
)

var (
	small = Offer("small", "a", 2, 4096, 1)
	large = Offer("large", "a", 8, 16384, 4.5)
)

func input(pods []*corev1.Pod, offers ...api.Offer) planner.Input {
	return planner.Input{Pods: pods, Pools: []planner.Pool{{Fleet: fleet, Offers: offers}}, Scheduling: Exact}
}

func one(pod *corev1.Pod) []*corev1.Pod { return []*corev1.Pod{pod} }

func changed(o api.Offer, change func(*api.Offer)) api.Offer {
	change(&o)
	return o
}

func inZones(o api.Offer, zones ...api.Zone) (offers []api.Offer) {
	for _, o.Zone = range zones {
		offers = append(offers, o)
	}
	return offers
}

func node(name string, o api.Offer, pods ...*corev1.Pod) planner.Node {
	return planner.Node{Node: NodeOf(name, planner.Input{Scheduling: Exact}, &planner.Pool{Fleet: fleet}, &o), Pods: pods}
}

// expect compares a plan with a sorted list such as "node-1:2 small@a:3 unplaced:1", whose numbers count pods.
func expect(t *testing.T, in planner.Input, want string) planner.Plan {
	t.Helper()
	plan := planner.Solve(in)
	var got []string
	for name, pods := range plan.Placed {
		got = append(got, fmt.Sprintf("%s:%d", name, len(pods)))
	}
	for _, m := range plan.Machines {
		got = append(got, fmt.Sprintf("%s@%s:%d", m.Offer.InstanceType, m.Offer.Zone, len(m.Pods)))
	}
	var reason string
	if len(plan.Unplaced) > 0 {
		got, reason = append(got, fmt.Sprintf("unplaced:%d", len(plan.Unplaced))), plan.Unplaced[0].Reason
	}
	if slices.Sort(got); strings.Join(got, " ") != want {
		t.Fatalf("plan = %s, want %s. %s", got, want, reason)
	}
	return plan
}

func mentions(t *testing.T, text string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from: %s", want, text)
		}
	}
}

func TestOnlyTheDaemonsThatWouldRunOnATypeAreCounted(t *testing.T) {
	in := input(one(Pod("web", "1500m", "1Gi")), small, large)
	in.Daemons = []*corev1.Pod{
		Pod("light", "200m", "1Mi", Daemon, Select(corev1.LabelInstanceTypeStable, "small")),
		Pod("heavy", "2", "1Mi", Daemon, Select(corev1.LabelInstanceTypeStable, "large")),
	}
	expect(t, in, "small@a:1")
	in.Pods = one(Pod("web", "1800m", "1Gi"))
	expect(t, in, "large@a:1")
}

func TestADaemonIsCountedOnceOnANode(t *testing.T) {
	daemon := Pod("logs", "500m", "1Mi", Daemon)
	for name, running := range map[string][]*corev1.Pod{"there": Replicas(1, daemon), "still to come": nil} {
		t.Run(name, func(t *testing.T) {
			in := input(Replicas(3, Pod("web", "600m", "1Mi")))
			in.Daemons, in.Nodes = one(daemon), []planner.Node{node("old", small, running...)}
			expect(t, in, "old:2 unplaced:1")
		})
	}
}

func TestADaemonSetsLimitIsItsRequest(t *testing.T) {
	set := &appsv1.DaemonSet{}
	set.Spec.Template.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("1")}}}}
	in := input(one(Pod("web", "1", "1Mi")), small, large)
	in.Daemons = one(planner.DaemonPod(set))
	expect(t, in, "large@a:1")
}

func TestLearnedAllocatableReplacesTheEstimate(t *testing.T) {
	for _, tc := range []struct{ registered, asked, want string }{{"3300Mi", "3400Mi", "large@a:1"}, {"3700Mi", "3600Mi", "small@a:1"}} {
		in := input(one(Pod("web", "1", tc.asked)), Offer("small", "a", 2, 3500, 1), large)
		in.Pools[0].Learned = map[api.InstanceType]corev1.ResourceList{"small": {corev1.ResourceMemory: resource.MustParse(tc.registered)}}
		expect(t, in, tc.want)
	}
}

func TestABootingNodeIsExpectedToBringItsGPUs(t *testing.T) {
	gpu := changed(large, func(o *api.Offer) { o.GPUs = 1 })
	in := input(one(Pod("train", "1", "1Gi", Ask(api.ResourceGPU, "1"))), gpu)
	in.Nodes = []planner.Node{node("booting", large)}
	expect(t, in, "large@a:1")
	in.Nodes[0].Offer = &gpu
	expect(t, in, "booting:1")
}

func TestImagesChooseTheArchitecture(t *testing.T) {
	arm, amd := changed(Offer("arm", "a", 2, 4096, 4), func(o *api.Offer) { o.Arch = api.ARM64 }), Offer("amd", "a", 2, 4096, 6)
	web := Pod("web", "1", "1Gi")
	for _, tc := range []struct {
		name       string
		pod        *corev1.Pod
		images     planner.Images
		want, note string
	}{
		{"amd64 only", web, planner.Images{Archs: []api.Arch{api.AMD64}}, "amd@a:1", ""},
		{"both", web, planner.Images{Archs: []api.Arch{api.AMD64, api.ARM64}}, "arm@a:1", ""},
		{"not inspected", web, planner.Images{Unknown: "401 from the registry"}, "amd@a:1", "401 from the registry"},
		{"none in common", web, planner.Images{}, "unplaced:1", ""},
		{"the pod is believed", Pod("web", "1", "1Gi", Select(corev1.LabelArchStable, "arm64")), planner.Images{Archs: []api.Arch{api.AMD64}}, "arm@a:1", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			in := input(one(tc.pod), arm, amd)
			in.Images = func(*corev1.Pod) planner.Images { return tc.images }
			mentions(t, expect(t, in, tc.want).Notes[tc.pod], tc.note)
		})
	}
	in := input(one(web), arm, amd)
	in.Nodes = []planner.Node{node("old", arm)}
	expect(t, in, "amd@a:1")
}

func TestAPodCountsAsTheSchedulerCountsIt(t *testing.T) {
	sidecars := func(pod *corev1.Pod) {
		pod.Spec.InitContainers = []corev1.Container{Container("proxy", "500m", "1Mi"), Container("migrate", "1", "1Mi")}
		pod.Spec.InitContainers[0].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	}
	cpu := func(amount string) corev1.ResourceList { return corev1.ResourceList{"cpu": resource.MustParse(amount)} }
	for milli, pod := range map[int64]*corev1.Pod{
		1500: Pod("sidecars", "800m", "1Mi", sidecars),
		1700: Pod("sidecars", "1200m", "1Mi", sidecars),
		1250: Pod("overhead", "1", "1Mi", func(pod *corev1.Pod) { pod.Spec.Overhead = cpu("250m") }),
		1900: Pod("pod-level", "1", "1Mi", func(pod *corev1.Pod) { pod.Spec.Resources = &corev1.ResourceRequirements{Requests: cpu("1.9")} }),
		1100: Pod("decimal", "1.1", "1Mi"),
	} {
		for spare, want := range map[int64]string{0: "old:1", -1: "unplaced:1"} {
			in := input(one(pod))
			in.Nodes = []planner.Node{node("old", small)}
			in.Nodes[0].Status.Allocatable["cpu"] = *resource.NewMilliQuantity(milli+spare, resource.DecimalSI)
			expect(t, in, want)
		}
	}
}

func TestResourcesBeyondCPUAndMemory(t *testing.T) {
	disk := func(o api.Offer, gib int) api.Offer { return changed(o, func(o *api.Offer) { o.DiskGiB = gib }) }
	expect(t, input(one(Pod("cache", "1m", "1Mi", Ask("ephemeral-storage", "50Gi"))), disk(small, 40), disk(large, 160)), "large@a:1")
	expect(t, input(Replicas(220, Pod("tiny", "1m", "1Mi")), small), "small@a:110 small@a:110")
	in := input(one(Pod("codec", "1m", "1Mi", Ask("example.com/fpga", "1"))), small, large)
	mentions(t, expect(t, in, "unplaced:1").Unplaced[0].Reason, "2 with too little example.com/fpga")
	in.Pools[0].Learned = map[api.InstanceType]corev1.ResourceList{"large": {"example.com/fpga": resource.MustParse("1")}}
	expect(t, in, "large@a:1")
}

func TestLimitsHoldAndAreNamed(t *testing.T) {
	in := input(Replicas(5, Pod("web", "1500m", "1Gi")), small)
	in.Pools[0].Limits.Machines, in.Pools[0].Used.Machines = new(3), 1
	mentions(t, expect(t, in, "small@a:1 small@a:1 unplaced:3").Unplaced[0].Reason, "limits.machines of Fleet main")

	in = input(in.Pods, small)
	in.Limits.HourlyCost = new(api.MoneyFromFloat(1.5))
	mentions(t, expect(t, in, "small@a:1 unplaced:4").Unplaced[0].Reason, "the cluster's limits.hourlyCost")
}

func TestAMachineLimitIsMetWithLargerMachines(t *testing.T) {
	in := input(Replicas(40, Pod("web", "1900m", "1Gi")), small, large)
	in.Pools[0].Limits.Machines = new(13)
	expect(t, in, strings.Repeat("large@a:4 ", 9)+"small@a:1 small@a:1 small@a:1 small@a:1")
}

func TestUnderALimitTheHigherPriorityIsServed(t *testing.T) {
	urgent := Pod("urgent", "1900m", "1Gi", func(pod *corev1.Pod) { pod.Spec.Priority = new(int32(1000)) })
	in := input(append(Replicas(3, Pod("batch", "600m", "1Gi")), urgent), small)
	in.Limits.Machines = new(1)
	expect(t, in, "small@a:1 unplaced:3")
}

func TestAPreferenceIsKeptWhenItCanBe(t *testing.T) {
	spot := changed(Offer("spot", "a", 2, 4096, 0.3), func(o *api.Offer) { o.CapacityType = api.Spot })
	steady := Pod("web", "1", "1Gi", Prefer(api.LabelCapacityType, "on-demand"))
	expect(t, input(one(Pod("web", "1", "1Gi")), small, spot), "spot@a:1")
	expect(t, input(one(steady), small, spot), "small@a:1")
	plan := expect(t, input(one(steady), changed(small, func(o *api.Offer) { o.SoldOut = true }), spot), "spot@a:1")
	mentions(t, plan.Notes[steady], "preferred node affinity is not met")

	in := input(Replicas(3, steady), small)
	in.Pools[0].Limits.Machines = new(1)
	in.Pools = append(in.Pools, planner.Pool{Fleet: "spare", Offers: []api.Offer{spot}})
	expect(t, in, "small@a:1 spot@a:1 spot@a:1")
}

func TestAnImpossiblePodHoldsUpNoOther(t *testing.T) {
	in := input([]*corev1.Pod{Pod("huge", "1e30", "1Gi", Select(zone, "a")), Pod("web", "1", "1Gi")}, append(inZones(small, "a", "b", "c"), large)...)
	u := expect(t, in, "small@a:1 unplaced:1").Unplaced[0]
	want := []planner.Removed{{Constraint: "with too little cpu", Offers: 2}, {Constraint: "not matching its node selector or affinity", Offers: 2}}
	if !slices.Equal(u.Removed, want) {
		t.Errorf("removed = %v", u.Removed)
	}
	mentions(t, u.Reason, "none of 4 offers", "2 with too little cpu")
}

func TestGatedAndPreemptingPodsBuyNothing(t *testing.T) {
	in := input([]*corev1.Pod{
		Pod("gated", "1", "1Gi", func(pod *corev1.Pod) { pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "quota"}} }),
		Pod("urgent", "1500m", "1Gi", func(pod *corev1.Pod) { pod.Status.NominatedNodeName = "old" }),
		Pod("web", "1", "1Gi"),
	}, small)
	in.Nodes = []planner.Node{node("old", small)}
	plan := expect(t, in, "small@a:1 unplaced:2")
	mentions(t, plan.Unplaced[0].Reason+plan.Unplaced[1].Reason, "gate quota", "making room for it on old")
}

func TestRoomThatExistsIsUsedFirst(t *testing.T) {
	done := Pod("job", "1900m", "1Gi", func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded })
	in := input(Replicas(3, Pod("web", "900m", "1Gi")), small)
	in.Nodes = []planner.Node{node("closed", large), node("old", small, done)}
	in.Nodes[0].Closed = true
	expect(t, in, "old:2 small@a:1")
}

func TestAPromiseIsKeptWhileItFits(t *testing.T) {
	in := input(Replicas(3, Pod("web", "900m", "1Gi")), small)
	in.Nodes = []planner.Node{node("first", large), node("second", small)}
	in.Nodes[1].Promised = Replicas(3, Pod("web", "900m", "1Gi"))
	expect(t, in, "first:1 second:2")
}

func TestAdmitRechecksPodsAgainstOneNode(t *testing.T) {
	var in planner.Input
	in.Nodes = []planner.Node{node("other", small, Pod("db", "1m", "1Mi", Apart("noisy", zone))), node("new", small)}
	in.Daemons = one(Pod("logs", "500m", "1Mi", Daemon))
	fit, refused := planner.Admit(in, "new", append(Replicas(2, Pod("web", "900m", "1Gi")), Pod("noisy", "1m", "1Mi")))
	if len(fit) != 1 || len(refused) != 2 {
		t.Fatalf("fit %d, refused %v", len(fit), refused)
	}
	mentions(t, refused[0].Reason+refused[1].Reason, "too little cpu", "another pod's anti-affinity")
}
