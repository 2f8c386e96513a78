//go:build simulated

package simulation

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
)

var halvings = flag.Uint64("halvings", 6, "how many clusters to halve")

// threeRatios is priced as a large cloud's cheapest line is.
func threeRatios() (offers []api.Offer) {
	for _, family := range []struct {
		gib   int
		price float64
	}{{2, 0.034}, {4, 0.0385}, {8, 0.0504}} {
		for _, cpu := range []int{1, 2, 4, 8, 16, 32, 48, 64} {
			offers = append(offers, api.Offer{
				Provider: api.Hetzner, Region: "hel1", Zone: "hel1", InstanceType: api.InstanceType(fmt.Sprint("r", family.gib, "c", cpu)), CapacityType: api.OnDemand,
				Arch: api.AMD64, CPU: cpu, Memory: api.MiB(cpu * family.gib << 10), DiskGiB: 80, HourlyCost: api.MoneyFromFloat(family.price * float64(cpu)), Currency: api.EUR,
			})
		}
	}
	return offers
}

// Unlike the model in package repack, this has a scheduler that does not know the plan.
// Machines get random names, so no two runs are alike, and it is the mean that is held to the target.
func TestAHalvedClusterSettlesNearAFreshPlan(t *testing.T) {
	var over, twice float64
	for seed := range *halvings {
		rig.Run(t, func(r *rig.Rig) {
			share, pods := halve(r, seed)
			over, twice = over+share/float64(*halvings), twice+float64(pods)/float64(*halvings)
		}, func(r *rig.Rig) { r.Cloud.Offers = threeRatios() })
	}
	if over > 0.04 || twice > 12 {
		t.Errorf("on average the bill is %.1f%% over a fresh plan, and %.1f of 500 pods are evicted twice", 100*over, twice)
	}
}

func halve(r *rig.Rig, seed uint64) (over float64, evictedTwice int) {
	random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // a seed must give the same case again
	// A stated reserve gives the fresh plan the same room as the nodes have. An estimate would leave it less.
	settings := r.MustCall[api.Settings](http.MethodGet, "/v1/settings", nil)
	settings.Spec.Scheduling.Reserved = &api.Reserved{CPU: resource.MustParse("100m"), Memory: resource.MustParse("512Mi")}
	r.MustCall[api.Settings](http.MethodPut, "/v1/settings", settings)
	replicas := map[string]int32{}
	for total := int32(0); total < 1000; {
		name, cpu := fmt.Sprint("app", len(replicas)), []int{50, 100, 100, 250, 500, 500, 1000, 2000, 4000}[random.IntN(9)]
		replicas[name] = min(1+random.Int32N(1<<random.IntN(7)), 1000-total)
		total += replicas[name]
		r.Deploy(name, replicas[name], fmt.Sprint(cpu, "m"), func(pod *corev1.PodTemplateSpec) {
			pod.Spec.Containers[0].Resources.Requests[corev1.ResourceMemory] = resource.MustParse(fmt.Sprint(min(cpu<<random.IntN(6)/2, 16384), "Mi"))
		})
	}
	r.Pass(time.Second)
	r.ApplyFleet(func(spec *api.FleetSpec) { spec.Limits.Machines, spec.ScaleDown.UsePaidTime = new(500), new(false) })
	r.AwaitRunning(1000)
	r.Pass(15 * time.Minute)
	pods := r.Cluster.All[corev1.Pod]()
	random.Shuffle(len(pods), func(i, j int) { pods[i], pods[j] = pods[j], pods[i] })
	for gone := range slices.Chunk(pods[500:], 100) {
		for _, pod := range gone {
			r.Cluster.Shrink(pod)
		}
		r.Pass(3 * time.Second)
	}
	before := len(r.Cluster.Evictions())
	r.Pass(time.Hour)
	evictions := r.Cluster.Evictions()[before:]
	twice := slices.DeleteFunc(slices.Clone(evictions), func(name string) bool {
		return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.Namespace+"/"+pod.Name == name })
	})
	fresh := planner.Solve(planner.Input{Pods: pods[:500], Pools: []planner.Pool{{Offers: threeRatios()}}, Scheduling: settings.Spec.Scheduling})
	over = r.Status().HourlyCost.Float()/fresh.HourlyCost().Float() - 1
	r.Logf("%+.1f%% over a fresh plan, after %d evictions, %d of them of pods moved before", 100*over, len(evictions), len(twice))
	r.AwaitRunning(500)
	return over, len(twice)
}
