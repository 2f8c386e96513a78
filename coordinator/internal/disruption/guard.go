package disruption

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"

	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/drain"
	"drover.dev/drover/pkg/wake"
)

const byHost = "drover.dev/host"

// Guard finds what stands in the way of emptying a node. Its answers are as fresh as the view: check View.Trouble.
type Guard struct {
	// Changed is notified when a PodDisruptionBudget or a volume changes.
	Changed wake.Signal

	view             *kube.View
	budgets, volumes cache.Indexer
}

// NewGuard adds its informers to a view that has not been Run yet.
func NewGuard(view *kube.View) *Guard {
	budgets := view.Informers.Policy().V1().PodDisruptionBudgets().Informer()
	volumes := view.Informers.Core().V1().PersistentVolumes().Informer()
	g := &Guard{view: view, budgets: budgets.GetIndexer(), volumes: volumes.GetIndexer()}
	// These fail only on an informer that has stopped, or for an index that exists.
	_, _ = budgets.AddEventHandler(kube.OnChange(func(*policyv1.PodDisruptionBudget) { g.Changed.Notify() }))
	_, _ = volumes.AddEventHandler(kube.OnChange(func(*corev1.PersistentVolume) { g.Changed.Notify() }))
	_ = volumes.AddIndexers(cache.Indexers{byHost: hostsOf})
	return g
}

// hostsOf returns the node that a volume is tied to. Local provisioners name it under keys of their own, such as
// topology.topolvm.io/node, so any key counts: a zone's name is no node's.
func hostsOf(obj any) (hosts []string, _ error) {
	volume, ok := obj.(*corev1.PersistentVolume)
	if !ok || volume.Spec.NodeAffinity == nil || volume.Spec.NodeAffinity.Required == nil {
		return nil, nil
	}
	for _, term := range volume.Spec.NodeAffinity.Required.NodeSelectorTerms {
		for _, r := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			if r.Operator == corev1.NodeSelectorOpIn {
				hosts = append(hosts, r.Values...)
			}
		}
	}
	return hosts, nil
}

// LocalVolumes names the PersistentVolumes whose data would be lost with a machine's disk, each with its claim.
// A volume that was never claimed holds nothing. A released one may: it counts until it is deleted.
func (g *Guard) LocalVolumes(name api.MachineName) []string {
	objects, _ := g.volumes.ByIndex(byHost, string(name)) // fails only for an unknown index
	var names []string
	for _, obj := range objects {
		if volume, ok := obj.(*corev1.PersistentVolume); ok && volume.Spec.ClaimRef != nil {
			names = append(names, fmt.Sprintf("%s (claim %s/%s)", volume.Name, volume.Spec.ClaimRef.Namespace, volume.Spec.ClaimRef.Name))
		}
	}
	slices.Sort(names)
	return names
}

// WhyNotDelete says why Drover may not delete a machine of its own accord, or returns "".
func (g *Guard) WhyNotDelete(name api.MachineName) string {
	if volumes := g.LocalVolumes(name); len(volumes) > 0 {
		return "it holds the local PersistentVolume " + strings.Join(volumes, ", ")
	}
	return g.WhyNotDrain(name)
}

// WhyNotDrain says why Drover may not empty a node of its own accord, or returns "".
func (g *Guard) WhyNotDrain(name api.MachineName) string {
	if node := g.view.Node(name); node != nil && node.Annotations[api.AnnotationDoNotDisrupt] == "true" {
		return "its Node is annotated " + api.AnnotationDoNotDisrupt
	}
	first, now := "", time.Now()
	for _, pod := range g.view.PodsOn(name) {
		if why := cmp.Or(drain.Protection(pod, now), g.budgetRefusal(pod)); why != "" {
			// The pods come in no order, and the answer should not flicker.
			if why = fmt.Sprintf("pod %s/%s %s", pod.Namespace, pod.Name, why); first == "" || why < first {
				first = why
			}
		}
	}
	return first
}

// budgetRefusal says why the eviction API would refuse a pod.
func (g *Guard) budgetRefusal(pod *corev1.Pod) string {
	if !drain.Movable(pod) || pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodPending {
		return ""
	}
	switch budgets := g.budgetsOf(pod); {
	case len(budgets) > 1:
		return fmt.Sprintf("matches two PodDisruptionBudgets, %s and %s, so Kubernetes refuses to evict it: keep one", budgets[0].Name, budgets[1].Name)
	case len(budgets) == 0 || budgets[0].Status.DisruptionsAllowed > 0 || api.AwaitsSuccessor(pod) || evictableUnready(pod, budgets[0]):
		return ""
	default:
		return fmt.Sprintf("is held by the PodDisruptionBudget %s/%s, which allows no disruption", pod.Namespace, budgets[0].Name)
	}
}

// evictableUnready reports whether a pod is not Ready, and its budget lets such a pod go.
func evictableUnready(pod *corev1.Pod, budget *policyv1.PodDisruptionBudget) bool {
	policy := budget.Spec.UnhealthyPodEvictionPolicy
	spared := budget.Status.CurrentHealthy >= budget.Status.DesiredHealthy && budget.Status.DesiredHealthy > 0
	return !PodReady(pod) && (spared || policy != nil && *policy == policyv1.AlwaysAllow)
}

// PodReady reports whether a pod serves.
func PodReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func (g *Guard) budgetsOf(pod *corev1.Pod) (matching []*policyv1.PodDisruptionBudget) {
	objects, _ := g.budgets.ByIndex(cache.NamespaceIndex, pod.Namespace) // every informer has this index
	for _, obj := range objects {
		if budget, ok := obj.(*policyv1.PodDisruptionBudget); ok && covers(budget.Spec.Selector, pod) {
			matching = append(matching, budget)
		}
	}
	slices.SortFunc(matching, func(a, b *policyv1.PodDisruptionBudget) int { return strings.Compare(a.Name, b.Name) })
	return matching
}

func covers(selector *metav1.LabelSelector, pod *corev1.Pod) bool {
	if selector == nil {
		return false
	}
	// Compiling a selector validates it, which is slow, and most have no expressions.
	for key, value := range selector.MatchLabels {
		if actual, ok := pod.Labels[key]; !ok || actual != value {
			return false
		}
	}
	if len(selector.MatchExpressions) == 0 {
		return true
	}
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && compiled.Matches(labels.Set(pod.Labels))
}
