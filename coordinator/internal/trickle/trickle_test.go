package trickle

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"drover.dev/drover/pkg/planner"
)

var now = time.Unix(1e9, 0)

func meta(name, ownerKind, owner string) metav1.ObjectMeta {
	m := metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(now)}
	if owner != "" {
		m.OwnerReferences = []metav1.OwnerReference{{Kind: ownerKind, Name: owner, UID: types.UID(owner), Controller: new(true)}}
	}
	return m
}

func spec(cpu string) corev1.PodSpec {
	return corev1.PodSpec{Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse(cpu)}}}}}
}

// scalingUp has 2 of 10 pods. The template asks for 1 CPU, and admission has made that 2.
func scalingUp() Cluster {
	template := corev1.PodTemplateSpec{Spec: spec("1")}
	c := Cluster{
		Deployments: []*appsv1.Deployment{{ObjectMeta: meta("web", "", ""), Spec: appsv1.DeploymentSpec{Replicas: new(int32(10)), Template: template}}},
		ReplicaSets: []*appsv1.ReplicaSet{{ObjectMeta: meta("web-abc", "Deployment", "web"), Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(2)), Template: template}}},
	}
	for i := range 2 {
		pod := &corev1.Pod{ObjectMeta: meta(fmt.Sprint("web-abc-", i), "ReplicaSet", "web-abc"), Spec: spec("2")}
		pod.Labels, pod.Spec.NodeName = map[string]string{appsv1.DefaultDeploymentUniqueLabelKey: "abc"}, "node"
		c.Pods = append(c.Pods, pod)
	}
	return c
}

func quota(name corev1.ResourceName, hard, used string) func(*Cluster) {
	return func(c *Cluster) {
		q := &corev1.ResourceQuota{ObjectMeta: meta("quota", "", "")}
		q.Spec.Hard, q.Status.Used = corev1.ResourceList{name: resource.MustParse(hard)}, corev1.ResourceList{name: resource.MustParse(used)}
		c.Quotas = append(c.Quotas, q)
	}
}

func job(edit func(*batchv1.Job)) func(*Cluster) {
	return func(c *Cluster) {
		j := &batchv1.Job{ObjectMeta: meta("web", "", ""), Spec: batchv1.JobSpec{Parallelism: new(int32(9)), Completions: new(int32(5))}}
		edit(j)
		c.Deployments, c.ReplicaSets, c.Jobs = nil, nil, []*batchv1.Job{j}
		for _, pod := range c.Pods {
			pod.OwnerReferences = meta("", "Job", "web").OwnerReferences
		}
	}
}

func TestWhatIsComing(t *testing.T) {
	for _, tc := range []struct {
		name string
		edit func(*Cluster)
		pods int
		cpu  string
	}{
		{"the missing replicas, like their siblings", func(*Cluster) {}, 8, "2"},
		{"a Deployment with no ReplicaSet yet, by its template", func(c *Cluster) { c.ReplicaSets = nil }, 10, "1"},
		{"a changed template outranks the old pods", func(c *Cluster) { c.Deployments[0].Spec.Template.Spec = spec("3") }, 8, "3"},
		{"a template's limits are its requests", func(c *Cluster) {
			c.Deployments[0].Spec.Template.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("4")}}}}
		}, 8, "4"},
		{"a pod that the scheduler has not seen", func(c *Cluster) { c.Pods[0].Spec.NodeName = "" }, 9, "2"},
		{"the surge of a rolling update", func(c *Cluster) { *c.Deployments[0].Spec.Replicas, *c.ReplicaSets[0].Spec.Replicas = 2, 5 }, 3, "2"},
		{"a terminating pod keeps its successor's room", func(c *Cluster) { c.Pods[0].DeletionTimestamp = &metav1.Time{Time: now} }, 8, "2"},
		{"a quota on pods", quota("pods", "5", "2"), 3, "2"},
		{"a quota on CPU", quota("requests.cpu", "9", "4"), 2, "2"},
		{"a quota that is overdrawn", quota("cpu", "1", "4"), 0, ""},
		{"a quota on something else", quota("services", "0", "0"), 8, "2"},
		{"pods that admission refuses", func(c *Cluster) {
			c.ReplicaSets[0].Status.Conditions = []appsv1.ReplicaSetCondition{{Type: appsv1.ReplicaSetReplicaFailure, Status: corev1.ConditionTrue}}
		}, 0, ""},
		{"a paused Deployment", func(c *Cluster) { c.Deployments[0].Spec.Paused = true }, 0, ""},
		{"pods that admission gates", func(c *Cluster) { c.Pods[1].Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "queue"}} }, 0, ""},
		{"pods that preempt", func(c *Cluster) { c.Pods[0].Spec.NodeName, c.Pods[0].Status.NominatedNodeName = "", "node" }, 0, ""},
		{"a controller manager that has stopped", func(c *Cluster) {
			for _, pod := range c.Pods {
				pod.CreationTimestamp.Time = now.Add(-time.Minute)
			}
		}, 0, ""},
		{"a scheduler that is far behind", func(c *Cluster) {
			for _, pod := range c.Pods {
				pod.CreationTimestamp.Time, pod.Spec.NodeName = now.Add(-time.Minute), ""
			}
		}, 2, "2"},
		{"a mistyped replica count", func(c *Cluster) { *c.Deployments[0].Spec.Replicas = 1e9 }, most, "2"},
		{"a Job, up to its completions", job(func(*batchv1.Job) {}), 3, "2"},
		{"a Job that is backing off", job(func(j *batchv1.Job) { j.Status.Failed = 1 }), 0, ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := scalingUp()
			tc.edit(&c)
			coming, names := c.Coming(now), map[string]bool{}
			for _, pod := range coming {
				names[pod.Name] = true
				if cpu := pod.Spec.Containers[0].Resources.Requests.Cpu().String(); cpu != tc.cpu || pod.Spec.NodeName != "" || planner.Workload(pod) != "shop/web" {
					t.Fatalf("a pod of %s on %q asks for %s CPU, want %s", planner.Workload(pod), pod.Spec.NodeName, cpu, tc.cpu)
				}
			}
			if len(coming) != tc.pods || len(names) != tc.pods {
				t.Errorf("%d pods with %d names are coming, want %d", len(coming), len(names), tc.pods)
			}
		})
	}
}
