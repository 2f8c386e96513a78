package plannertest

import (
	"fmt"
	"math/rand/v2"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
)

// Recipe says what Generate may put in a problem.
type Recipe struct {
	Workloads, MostReplicas int
	// Topology adds spread and affinity. Without it, the only rules between pods are those that keep two off one node.
	Topology bool
	Nodes    bool
	Limits   bool
}

const dedicated = "example.com/dedicated"

type generator struct {
	*rand.Rand
	Recipe
}

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// Generate returns the same problem for the same seed. Its images run on every architecture.
func Generate(seed uint64, r Recipe) planner.Input {
	g := generator{rand.New(rand.NewPCG(seed, 0)), r} //nolint:gosec // a seed must give the same problem again
	in := planner.Input{
		Scheduling: Exact, Pools: []planner.Pool{g.pool("general"), g.pool("special")}, Limits: g.limits(),
		Images: func(*corev1.Pod) planner.Images { return planner.Images{Archs: []api.Arch{api.AMD64, api.ARM64}} },
	}
	in.Pools[1].Marks = api.Marks{Labels: map[string]string{dedicated: "yes"}, Taints: []api.Taint{{Key: dedicated, Effect: corev1.TaintEffectNoSchedule}}}
	if g.oneIn(2) {
		in.Daemons = append(in.Daemons, Pod("logs", "100m", "128Mi", Daemon, Tolerate(dedicated)))
	}
	if g.oneIn(3) {
		in.Daemons = append(in.Daemons, Pod("proxy", "200m", "64Mi", Daemon, Select(corev1.LabelArchStable, "arm64"), HostPort("", 8080)))
	}
	var templates []*corev1.Pod
	for i := range r.Workloads {
		templates = append(templates, g.pod(i))
		in.Pods = append(in.Pods, Replicas(1+g.IntN(r.MostReplicas), templates[i])...)
	}
	var cluster Cluster
	for i := 0; r.Nodes && i < 4 && !g.oneIn(4); i++ {
		pool := &in.Pools[g.IntN(2)]
		node := planner.Node{Node: NodeOf(fmt.Sprint("old-", i), in, pool, &pool.Offers[g.IntN(len(pool.Offers))]), Closed: g.oneIn(6)}
		if g.oneIn(6) {
			delete(node.Labels, corev1.LabelTopologyZone)
		}
		cluster.Add(node.Node, nil, in.Daemons)
		for j := range 3 {
			pod := pick(g, templates...).DeepCopy()
			if pod.Name = fmt.Sprintf("%s-old-%d-%d", pod.Name, i, j); cluster.Refusal(Step{pod, node.Node}) == nil {
				cluster.Running, node.Pods = append(cluster.Running, Step{pod, node.Node}), append(node.Pods, pod)
			}
		}
		in.Nodes = append(in.Nodes, node)
	}
	return in
}

func (g generator) pool(name api.FleetName) planner.Pool {
	pool := planner.Pool{Fleet: name, Limits: g.limits()}
	zones := []api.Zone{"a", "b", "c"}[:1+g.IntN(3)]
	for i := range 3 + g.IntN(3) {
		cpu, gibPerCPU, gpus := pick(g, 1, 2, 2, 4, 8, 16), pick(g, 2, 4, 8), pick(g, 0, 0, 0, 0, 1, 2)
		price := float64(cpu*(14+gibPerCPU)+100*gpus) * (1 + g.Float64()/2) / 500
		o := Offer(api.InstanceType(fmt.Sprint("type-", i)), "", cpu, api.MiB(cpu*gibPerCPU*1024), price)
		o.Arch, o.GPUs, o.CapacityType = pick(g, api.AMD64, api.AMD64, api.ARM64), gpus, pick(g, api.OnDemand, api.OnDemand, api.Spot)
		o.Family = pick(g, "blue", "green")
		for _, o.Zone = range zones {
			o.SoldOut = g.oneIn(10)
			pool.Offers = append(pool.Offers, o)
		}
	}
	return pool
}

func (g generator) limits() (l api.Limits) {
	if g.Limits && g.oneIn(3) {
		l.Machines = new(g.IntN(3 * g.Workloads / 2))
	}
	if g.Limits && g.oneIn(6) {
		l.CPU, l.GPUs = new(g.IntN(8*g.Workloads)), new(g.IntN(4))
	}
	if g.Limits && g.oneIn(6) {
		l.HourlyCost = new(api.MoneyFromFloat(g.Float64() * float64(g.Workloads) / 2))
	}
	return l
}

func (g generator) pod(i int) *corev1.Pod {
	app, other := fmt.Sprint("app-", i), fmt.Sprint("app-", g.IntN(g.Workloads))
	pod := Pod(app, pick(g, "100m", "250m", "500m", "900m", "1500m", "3"), pick(g, "128Mi", "512Mi", "1Gi", "3Gi", "6Gi"))
	sometimes := func(n int, changes ...func(*corev1.Pod)) {
		if g.oneIn(n) {
			pick(g, changes...)(pod)
		}
	}
	sometimes(3, Tolerate(dedicated), Tolerate(dedicated), Ask(api.ResourceGPU, "1"))
	sometimes(4, Select(corev1.LabelArchStable, "amd64"), Select(corev1.LabelTopologyZone, "b"), Select(api.LabelCapacityType, "on-demand"),
		Select(api.LabelFamily, "blue"), Select(api.LabelFleet, "general"))
	sometimes(5, Require(Term(corev1.LabelTopologyZone, corev1.NodeSelectorOpNotIn, "a")),
		Require(Term(corev1.LabelInstanceTypeStable, corev1.NodeSelectorOpIn, "type-0", "type-2")),
		Require(Term(api.LabelAcceleratorCount, corev1.NodeSelectorOpDoesNotExist)))
	sometimes(6, HostPort("", 8080), HostPort("127.0.0.1", 8080), HostPort("127.0.0.2", 8080))
	sometimes(4, Apart(app, corev1.LabelHostname), Apart(other, corev1.LabelHostname))
	sometimes(8, func(pod *corev1.Pod) { pod.Spec.InitContainers = []corev1.Container{Container("init", "1", "256Mi")} })
	if !g.Topology {
		return pod
	}
	sometimes(8, Prefer(api.LabelCapacityType, "spot"), Prefer(corev1.LabelTopologyZone, "c"))
	sometimes(8, Apart(app, corev1.LabelTopologyZone), Apart(other, corev1.LabelTopologyZone))
	sometimes(4, Near(pick(g, app, other), corev1.LabelTopologyZone), Near(pick(g, app, other), corev1.LabelHostname))
	sometimes(3, Spread(corev1.LabelTopologyZone, pick[int32](g, 1, 1, 2)), Spread(pick(g, corev1.LabelTopologyZone, api.LabelCapacityType), 1))
	sometimes(5, Spread(corev1.LabelHostname, pick[int32](g, 1, 2)))
	for j := range pod.Spec.TopologySpreadConstraints {
		switch c := &pod.Spec.TopologySpreadConstraints[j]; g.IntN(10) {
		case 0:
			c.LabelSelector = ofApp(other)
		case 1:
			c.MinDomains = new(int32(3))
		case 2:
			c.NodeAffinityPolicy = new(corev1.NodeInclusionPolicyIgnore)
		case 3:
			c.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor)
		case 4:
			c.WhenUnsatisfiable = corev1.ScheduleAnyway
		}
	}
	return pod
}
