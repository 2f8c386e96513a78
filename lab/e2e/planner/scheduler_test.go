//go:build simulated

// Package planner_test has the real kube-scheduler judge the planner's plans.
package planner_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/planner"
	"drover.dev/drover/pkg/planner/plannertest"
)

var lab *labtest.Lab

func TestMain(m *testing.M) { labtest.Main(m, &lab, remote.Options{Simulated: true, NoFleets: true}) }

func TestTheSchedulerAcceptsGeneratedPlans(t *testing.T) {
	var trials sync.WaitGroup
	var accepted, refused atomic.Int32
	for seed := range uint64(30) {
		trials.Go(func() {
			s := trial{name: fmt.Sprint("seed-", seed), accepted: &accepted, refused: &refused}
			in := plannertest.Generate(seed, plannertest.Recipe{Workloads: 5, MostReplicas: 4, Topology: true, Nodes: seed%2 == 0, Limits: seed%5 == 0})
			if err := s.run(t.Context(), in); err != nil {
				t.Errorf("seed %d: %v", seed, err)
			}
		})
	}
	trials.Wait()
	t.Logf("the scheduler accepted %d pods, and refused %d that the checker refuses", accepted.Load(), refused.Load())
	if accepted.Load() < 200 || refused.Load() < 10 {
		t.Error("too little was tried")
	}
}

// trial plays one plan out. It has its own namespace and topology keys, so that many share a cluster.
type trial struct {
	name              string
	accepted, refused *atomic.Int32
}

func (s trial) run(ctx context.Context, in planner.Input) error {
	cluster, steps, err := plannertest.Check(in, planner.Solve(in))
	if err != nil {
		return err
	}
	meta, core := metav1.ObjectMeta{Name: s.name}, lab.Kube.CoreV1()
	if _, err := core.Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: meta}, metav1.CreateOptions{}); err != nil {
		return err
	}
	if _, err := core.ServiceAccounts(s.name).Create(ctx, &corev1.ServiceAccount{ObjectMeta: meta}, metav1.CreateOptions{}); err != nil {
		return err
	}
	for _, node := range cluster.Nodes {
		if _, err := core.Nodes().Create(ctx, s.node(node), metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	for _, step := range cluster.Running {
		pod := s.pod(step)
		pod.Spec.NodeName = s.nodeName(step.Node)
		if _, err := core.Pods(s.name).Create(ctx, pod, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	for _, step := range steps {
		if err := s.submit(ctx, step, corev1.ConditionTrue); err != nil {
			return err
		}
		s.accepted.Add(1)
	}
	// A scheduler that took anything would prove nothing.
	cluster.Running = append(cluster.Running, steps...)
	for _, pod := range in.Pods {
		for _, node := range cluster.Nodes {
			step := plannertest.Step{Pod: pod, Node: node}
			if refusal := cluster.Refusal(step); refusal != nil && (strings.Contains(refusal.Error(), "spread") || strings.Contains(refusal.Error(), "anti-")) {
				s.refused.Add(1)
				return s.submit(ctx, step, corev1.ConditionFalse)
			}
		}
	}
	return nil
}

// submit creates a pod that fits on the step's node at most, and waits for the scheduler's verdict.
func (s trial) submit(ctx context.Context, step plannertest.Step, want corev1.ConditionStatus) error {
	pods := lab.Kube.CoreV1().Pods(s.name)
	created, err := pods.Create(ctx, s.pod(step), metav1.CreateOptions{})
	if err != nil {
		return err
	}
	var verdict corev1.PodCondition
	err = wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, time.Minute, false, func(ctx context.Context) (bool, error) {
		pod, err := pods.Get(ctx, created.Name, metav1.GetOptions{})
		if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled }); i >= 0 {
			verdict = pod.Status.Conditions[i]
		}
		if verdict.Status == corev1.ConditionTrue && want != corev1.ConditionTrue {
			return false, errors.New("it was scheduled")
		}
		return verdict.Status == want, err
	})
	if err != nil {
		return fmt.Errorf("%s on %s: want PodScheduled=%s: %w: %s", step.Pod.Name, step.Node.Name, want, err, verdict.Message)
	}
	return nil
}

func (s trial) nodeName(node *corev1.Node) string { return s.name + "-" + node.Name }

func (s trial) key(label string) string {
	return s.name + ".test/" + label[strings.LastIndex(label, "/")+1:]
}

// seat is a resource that only one node has. It steers a pod there and, unlike a selector or a taint, changes nothing
// about which nodes count in its spread.
func (s trial) seat(node *corev1.Node) corev1.ResourceName {
	return corev1.ResourceName(s.key(node.Name))
}

func (s trial) node(from *corev1.Node) *corev1.Node {
	node := from.DeepCopy()
	node.Name = s.nodeName(from)
	for label, value := range from.Labels {
		node.Labels[s.key(label)] = value
	}
	node.Status.Allocatable[s.seat(from)] = resource.MustParse("1000")
	node.Status.Capacity = node.Status.Allocatable
	return node
}

func (s trial) pod(step plannertest.Step) *corev1.Pod {
	pod := step.Pod.DeepCopy()
	pod.ObjectMeta = metav1.ObjectMeta{GenerateName: pod.Name + "-", Labels: pod.Labels}
	spec := &pod.Spec
	spec.ServiceAccountName = s.name
	// Naming an architecture keeps Drover's webhook from looking the image up.
	spec.Affinity.NodeAffinity = withAnyArch(spec.Affinity.NodeAffinity)
	// The nodes have no kubelet.
	plannertest.Tolerate(corev1.TaintNodeNotReady)(pod)
	plannertest.Tolerate(corev1.TaintNodeUnreachable)(pod)
	resources := &spec.Containers[0].Resources
	if resources.Limits == nil {
		resources.Limits = corev1.ResourceList{}
	}
	resources.Limits[s.seat(step.Node)] = resource.MustParse("1")
	for i := range spec.TopologySpreadConstraints {
		spec.TopologySpreadConstraints[i].TopologyKey = s.key(spec.TopologySpreadConstraints[i].TopologyKey)
	}
	if near := spec.Affinity.PodAffinity; near != nil {
		s.rekey(near.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	if apart := spec.Affinity.PodAntiAffinity; apart != nil {
		s.rekey(apart.RequiredDuringSchedulingIgnoredDuringExecution)
	}
	return pod
}

func (s trial) rekey(terms []corev1.PodAffinityTerm) {
	for i := range terms {
		terms[i].TopologyKey = s.key(terms[i].TopologyKey)
	}
}

func withAnyArch(a *corev1.NodeAffinity) *corev1.NodeAffinity {
	term := plannertest.Term(corev1.LabelArchStable, corev1.NodeSelectorOpIn, "amd64", "arm64")
	if a == nil {
		a = &corev1.NodeAffinity{}
	}
	if required := a.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		term.MatchExpressions = append(term.MatchExpressions, required.NodeSelectorTerms[0].MatchExpressions...)
	}
	a.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}
	return a
}
