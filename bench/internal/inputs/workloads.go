package inputs

import (
	"encoding/csv"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/pkg/api"
)

// Service is some equal pods.
type Service struct {
	Replicas, MilliCPU, MemoryMiB, GPUs int
	// constrain adds labels and rules to each pod.
	constrain func(*corev1.Pod)
}

// Workload is services whose pods all want to run at once.
type Workload []Service

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func logUniform(random *rand.Rand, low, high float64) float64 {
	return low * math.Pow(high/low, random.Float64())
}

// Mix makes deployments of common sizes. Each request is then moved by up to the part ragged.
func Mix(random *rand.Rand, pods int, ragged float64) (w Workload) {
	memories := []float64{64, 128, 256, 384, 512, 768, 1024, 1536, 2048, 3072, 4096, 6144, 8192, 12288, 16384}
	for left := pods; left > 0; left -= w[len(w)-1].Replicas {
		cpu := pick[float64](random, 50, 100, 100, 100, 200, 250, 250, 500, 500, 750, 1000, 1000, 1500, 2000, 4000)
		wanted := cpu * logUniform(random, 0.5, 16) * 1.024
		memory := slices.MinFunc(memories, func(a, b float64) int {
			return int(math.Copysign(1, math.Abs(math.Log(a/wanted))-math.Abs(math.Log(b/wanted))))
		})
		moved := func(n float64) int { return int(n * (1 + ragged*(2*random.Float64()-1))) }
		replicas := int(math.Round(logUniform(random, 1, min(50, max(float64(pods)/4, 1)))))
		w = append(w, Service{Replicas: min(replicas, left), MilliCPU: moved(cpu), MemoryMiB: moved(memory)})
	}
	return w
}

// Diverse follows the recipe of Karpenter's own benchmark: a fifth each of plain pods, spread over zones, spread over
// nodes, affinity to a zone, and anti-affinity to nodes. Sizes, labels and selectors are drawn for each pod.
func Diverse(random *rand.Rand, pods int) (w Workload) {
	draw := func(name string) map[string]string {
		return map[string]string{name: pick(random, "a", "b", "c", "d", "e", "f", "g")}
	}
	for i := range pods {
		labels, spec := draw("team"), corev1.PodSpec{}
		spread := func(key string) {
			spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
				MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: &metav1.LabelSelector{MatchLabels: draw("team")},
			}}
		}
		own := func(key string) []corev1.PodAffinityTerm {
			return []corev1.PodAffinityTerm{{TopologyKey: key, LabelSelector: &metav1.LabelSelector{MatchLabels: labels}}}
		}
		var near *corev1.PodAffinity
		var apart *corev1.PodAntiAffinity
		switch 5 * i / pods {
		case 1:
			spread(corev1.LabelTopologyZone)
		case 2:
			spread(corev1.LabelHostname)
		case 3:
			labels = draw("flock")
			near = &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: own(corev1.LabelTopologyZone)}
		case 4:
			labels = map[string]string{"app": "loner"}
			apart = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: own(corev1.LabelHostname)}
		}
		w = append(w, Service{
			Replicas: 1, MilliCPU: pick(random, 100, 250, 500, 1000, 1500), MemoryMiB: pick(random, 100, 256, 512, 1024, 2048, 4096),
			constrain: func(pod *corev1.Pod) {
				pod.Labels, pod.Spec.TopologySpreadConstraints = labels, spec.TopologySpreadConstraints
				pod.Spec.Affinity.PodAffinity, pod.Spec.Affinity.PodAntiAffinity = near, apart
			},
		})
	}
	return w
}

// Pods makes each pod on its own, as an informer holds them. They name both architectures, so the pool decides.
func (w Workload) Pods() (pods []*corev1.Pod) {
	for i, s := range w {
		for replica := range s.Replicas {
			requests := corev1.ResourceList{
				corev1.ResourceCPU:    *resource.NewMilliQuantity(int64(s.MilliCPU), resource.DecimalSI),
				corev1.ResourceMemory: *resource.NewQuantity(api.MiB(s.MemoryMiB).Bytes(), resource.BinarySI),
			}
			container := corev1.Container{Name: "app", Image: "app", Resources: corev1.ResourceRequirements{Requests: requests}}
			if s.GPUs > 0 {
				requests[api.ResourceGPU] = *resource.NewQuantity(int64(s.GPUs), resource.DecimalSI)
				container.Resources.Limits = corev1.ResourceList{api.ResourceGPU: requests[api.ResourceGPU]}
			}
			either := corev1.NodeSelectorRequirement{Key: corev1.LabelArchStable, Operator: corev1.NodeSelectorOpIn, Values: []string{"amd64", "arm64"}}
			pod := &corev1.Pod{
				Namespace: "default", Name: fmt.Sprintf("svc-%d-%d", i, replica),
				Spec: corev1.PodSpec{Containers: []corev1.Container{container}, Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
					RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
						NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{either}}},
					},
				}}},
			}
			if s.constrain != nil {
				s.constrain(pod)
			}
			pods = append(pods, pod)
		}
	}
	return pods
}

// Record is a row of a table, by column.
type Record map[string]string

// Number is 0 for an empty cell.
func (r Record) Number(column string) float64 {
	n, _ := strconv.ParseFloat(r[column], 64)
	return n
}

// ReadTable reads a CSV file with a header.
func ReadTable(path string) (records []Record, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	for i := 1; i < len(rows); i++ {
		r := Record{}
		for j, column := range rows[0] {
			r[column] = rows[i][j]
		}
		records = append(records, r)
	}
	return records, err
}

// ReadWorkload reads rows of replicas, cpu_milli, memory_mib and gpu.
func ReadWorkload(path string) (w Workload, err error) {
	records, err := ReadTable(path)
	for _, r := range records {
		w = append(w, Service{
			Replicas: int(r.Number("replicas")), MilliCPU: int(r.Number("cpu_milli")), MemoryMiB: int(r.Number("memory_mib")), GPUs: int(r.Number("gpu")),
		})
	}
	return w, err
}
