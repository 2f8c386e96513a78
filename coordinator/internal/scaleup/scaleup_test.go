package scaleup_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/pkg/api"
)

func pods(r *rig.Rig) []*corev1.Pod   { return r.Cluster.All[corev1.Pod]() }
func nodes(r *rig.Rig) []*corev1.Node { return r.Cluster.All[corev1.Node]() }

// wantBought checks the types of all machines ever bought.
func wantBought(r *rig.Rig, want ...api.InstanceType) {
	r.Helper()
	var got []api.InstanceType
	for _, m := range records.Machines.All(r.Store.State()) {
		got = append(got, m.InstanceType)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		r.Fatalf("bought %v, want %v:\n%s", got, want, r.Summary())
	}
}

func events(r *rig.Rig, reason string) (messages []string) {
	for _, e := range r.Cluster.All[corev1.Event]() {
		if e.Reason == reason && e.InvolvedObject.Kind == "Pod" {
			messages = append(messages, e.Message)
		}
	}
	return messages
}

func why(r *rig.Rig, pod *corev1.Pod) api.PodExplanation {
	r.Helper()
	return r.MustCall[api.PodExplanation](http.MethodGet, "/v1/why/pods/"+pod.Namespace+"/"+pod.Name, nil)
}

func wantWhy(r *rig.Rig, pod *corev1.Pod, state api.PodState, words ...string) {
	r.Helper()
	e := why(r, pod)
	for _, word := range words {
		if e.State != state || !strings.Contains(e.Message+e.Note, word) {
			r.Errorf("got %+v, want %s and %q", e, state, word)
		}
	}
}

func asking(name corev1.ResourceName, amount string) func(*corev1.PodTemplateSpec) {
	return func(t *corev1.PodTemplateSpec) {
		t.Spec.Containers[0].Resources.Requests[name] = resource.MustParse(amount)
	}
}

func awaitOpen(r *rig.Rig) {
	r.Helper()
	r.Until(time.Minute, "the startup taints to go", func() bool {
		return !slices.ContainsFunc(nodes(r), func(n *corev1.Node) bool { return kube.HasTaint(n, api.StartupTaint) })
	})
}

// deployTight fills four small machines exactly, in a way that a scheduler which spreads pods does not find.
func deployTight(r *rig.Rig) {
	r.ApplyFleet(rig.OnlySmall)
	r.Deploy("a-small", 4, "400m")
	r.Deploy("b-middle", 4, "950m")
	r.Deploy("c-large", 2, "1100m")
}

func TestATightPlanIsTheBillEvenAcrossARestart(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		deployTight(r)
		r.Pass(5 * time.Second)
		wantWhy(r, pods(r)[0], api.PodPromised, "new machine pool-", "cx23", "0.0100 EUR")
		r.Crash()
		r.Start()
		r.AwaitRunning(10)
		awaitOpen(r)
		wantBought(r, "cx23", "cx23", "cx23", "cx23")
		wantWhy(r, pods(r)[0], api.PodPlaced, "cx23", "for 3 pods of default/")
		if bound, promised := events(r, "Scheduled"), events(r, "MachinePromised"); len(bound) != 10 || len(promised) < 10 {
			r.Errorf("Events say that %d pods were bound and %d promised, want 10", len(bound), len(promised))
		}
	})
}

func TestWithBindingOffEveryPodIsLeftToTheScheduler(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		settings := r.MustCall[api.Settings](http.MethodGet, "/v1/settings", nil)
		settings.Spec.Scheduling.Bind = new(false)
		r.MustCall[api.Settings](http.MethodPut, "/v1/settings", settings)
		deployTight(r)
		r.AwaitRunning(10)
		if bound := events(r, "Scheduled"); len(bound) > 0 {
			r.Errorf("pods were bound: %v", bound)
		}
	})
}

func TestAPodWithRulesAboutOthersIsLeftToTheScheduler(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.OnlySmall)
		r.Deploy("plain", 1, "100m")
		r.Deploy("loner", 1, "100m", func(t *corev1.PodTemplateSpec) {
			t.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
				{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: t.Labels}},
			}}}
		})
		r.AwaitRunning(2)
		wantBought(r, "cx23")
		if bound := events(r, "Scheduled"); len(bound) != 1 {
			r.Errorf("%d pods were bound, want the plain one alone", len(bound))
		}
	})
}

// trickleIn plays a slow controller. The Deployment has to be told apart from its ReplicaSet, which the cluster scales at once.
func trickleIn(r *rig.Rig, wanted, created int32) {
	r.Deploy("web", 0, "1")
	set := r.Cluster.All[appsv1.ReplicaSet]()[0]
	r.Cluster.Put(&appsv1.Deployment{Namespace: set.Namespace, Name: "web", Spec: appsv1.DeploymentSpec{Replicas: &wanted, Template: set.Spec.Template}})
	owner := metav1.NewControllerRef(r.Cluster.All[appsv1.Deployment]()[0], appsv1.SchemeGroupVersion.WithKind("Deployment"))
	r.Cluster.Edit(set.Namespace, set.Name, func(set *appsv1.ReplicaSet) { set.OwnerReferences = []metav1.OwnerReference{*owner} })
	for i := range created {
		r.Scale("web", i+1)
		r.Pass(4 * time.Second)
	}
}

func TestATrickleIsBoughtForAtOnce(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet()
		trickleIn(r, 15, 15)
		r.AwaitRunning(15)
		awaitOpen(r)
		wantBought(r, "cx53")
	})
}

func TestATrickleThatDriesUpFreesItsMachine(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet()
		trickleIn(r, 15, 10)
		r.AwaitRunning(10)
		awaitOpen(r)
		wantBought(r, "cx53")
	})
}

func TestNothingIsBoughtForReplicasThatAQuotaHoldsBack(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet()
		quota := &corev1.ResourceQuota{Namespace: metav1.NamespaceDefault, Name: "one"}
		quota.Spec.Hard = corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1")}
		quota.Status.Used = quota.Spec.Hard
		r.Cluster.Put(quota)
		trickleIn(r, 15, 1)
		r.AwaitRunning(1)
		wantBought(r, "cx23")
	})
}

func registersWith(memory string) func(*rig.Rig) {
	return func(r *rig.Rig) {
		r.Agents.EditNode = func(node *corev1.Node) {
			if node.Labels[corev1.LabelInstanceTypeStable] == "cx23" {
				node.Status.Allocatable[corev1.ResourceMemory] = resource.MustParse(memory)
			}
		}
	}
}

// forget removes every machine and restarts the coordinator, so that only the store knows what they offered.
func forget(r *rig.Rig) {
	r.Scale("web", 0)
	r.Until(15*time.Minute, "the machines to go", func() bool { return len(r.Machines()) == 0 })
	r.Crash()
	r.Start()
}

// P2. A cx23 is expected to offer 3,338 MiB.
func TestATypeThatRegistersSmallerIsNotBoughtAgainForThatPod(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.QuickScaleDown)
		r.Deploy("web", 1, "100m", asking(corev1.ResourceMemory, "3200Mi"))
		r.AwaitRunning(1)
		wantBought(r, "cx23", "cx33")
		forget(r)
		r.Scale("web", 1)
		r.AwaitRunning(1)
		wantBought(r, "cx23", "cx33", "cx33")
	}, registersWith("3100Mi"))
}

func TestATypeThatRegistersLargerIsBoughtForLargerPods(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.QuickScaleDown)
		r.Deploy("web", 1, "100m")
		r.AwaitRunning(1)
		forget(r)
		r.Deploy("large", 1, "100m", asking(corev1.ResourceMemory, "3600Mi"))
		r.AwaitRunning(1)
		wantBought(r, "cx23", "cx23")
	}, registersWith("3700Mi"))
}

func TestAFleetsStartupTaintBuysNothingMoreAndKeepsPodsOff(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.QuickScaleDown, func(s *api.FleetSpec) {
			s.Template.StartupTaints = []api.Taint{{Key: "example.com/warming", Effect: corev1.TaintEffectNoSchedule}}
		})
		r.Deploy("web", 1, "1")
		r.Pass(5 * time.Minute)
		wantWhy(r, pods(r)[0], api.PodPromised, "example.com/warming")
		r.Cluster.Edit("", nodes(r)[0].Name, func(n *corev1.Node) {
			n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "example.com/warming" })
		})
		r.AwaitRunning(1)
		wantBought(r, "cx23")
	})
}

func TestAnImpossiblePodSaysWhyAndHoldsUpNoOther(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet()
		r.Deploy("huge", 1, "500")
		r.Deploy("web", 1, "1")
		r.AwaitRunning(1)
		e, said := why(r, pods(r)[0]), events(r, "NoMachine")
		offers := 0
		for _, removed := range e.Removed {
			offers += removed.Offers
		}
		if e.State != api.PodBlocked || offers != 9 || len(said) != 1 || !strings.HasPrefix(said[0], e.Message) {
			r.Errorf("want all 9 offers accounted for, and one Event that says the same: %+v, %q", e, said)
		}
		if _, err := r.Call[api.PodExplanation](http.MethodGet, "/v1/why/pods/default/absent", nil); api.StatusOf(err) != http.StatusNotFound {
			r.Errorf("for a pod that does not exist: %v", err)
		}
	})
}

func TestAPodNamesTheFleetThatIsShut(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(func(s *api.FleetSpec) { s.Size.Count = new(0) })
		r.Deploy("web", 1, "1")
		r.Deploy("z-gated", 1, "1", func(t *corev1.PodTemplateSpec) {
			t.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "example.com/queue"}}
		})
		r.Pass(time.Minute)
		wantWhy(r, pods(r)[0], api.PodBlocked, fmt.Sprintf("Fleet %s has a fixed count", rig.FleetName))
		wantWhy(r, pods(r)[1], api.PodNotWaiting, "example.com/queue")
		wantBought(r)
	})
}
