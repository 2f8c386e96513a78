package kube

import (
	"encoding/json"
	"fmt"
	"runtime"
	"strings"
	"testing"

	certv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	helpers "k8s.io/component-helpers/resource"
)

const podJSON = `{"metadata":{"namespace":"shop","name":"web-%[1]d-6d4b75cb6d-%05[2]d","uid":"0f8fad5b-d9cb-469f-a165-%012[2]d","resourceVersion":"12345678",
"labels":{"app":"web-%[1]d","pod-template-hash":"6d4b75cb6d","team":"shop"},"annotations":{"prometheus.io/scrape":"true"},
"ownerReferences":[{"apiVersion":"apps/v1","kind":"ReplicaSet","name":"web-%[1]d-6d4b75cb6d","uid":"owner-%[1]d","controller":true}],
"managedFields":[{"manager":"kube-controller-manager","fieldsV1":{"f:spec":{}}}]},
"spec":{"nodeName":"pool-%[3]d","schedulerName":"default-scheduler","serviceAccountName":"default","securityContext":{},"priority":0,
"containers":[{"name":"web","image":"registry.invalid/web:1","env":[{"name":"PASSWORD","value":"hunter2"}],"ports":[{"containerPort":80}],
"resources":{"requests":{"cpu":"%[4]s","memory":"256Mi"},"limits":{"memory":"256Mi"}}}],
"volumes":[{"name":"kube-api-access-%[2]d","projected":{}}],
"tolerations":[{"key":"node.kubernetes.io/not-ready","operator":"Exists"},{"key":"node.kubernetes.io/unreachable","operator":"Exists"}]},
"status":{"phase":"Running","conditions":[{"type":"Initialized","status":"True"},{"type":"Ready","status":"True"},{"type":"PodScheduled","status":"True"}],
"containerStatuses":[{"name":"web","image":"registry.invalid/web:1"}]}}`

func trimmed(t *testing.T, trimmer *trimmer, owner, i int, cpu string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{}
	if err := json.Unmarshal(fmt.Appendf(nil, podJSON, owner, i, i%1000, cpu), pod); err != nil {
		t.Fatal(err)
	}
	out, _ := trimmer.trim(pod)
	return out.(*corev1.Pod)
}

func TestATrimmedPodKeepsItsOwnRequestsAndNoSecrets(t *testing.T) {
	trimmer := newTrimmer()
	first, resized := trimmed(t, trimmer, 1, 1, "100m"), trimmed(t, trimmer, 1, 2, "2")
	if a, b := first.Spec.Containers[0].Resources.Requests.Cpu(), resized.Spec.Containers[0].Resources.Requests.Cpu(); a.String() != "100m" || b.String() != "2" {
		t.Errorf("siblings request %s and %s, want 100m and 2", a, b)
	}
	if text := first.String(); strings.Contains(text, "hunter2") {
		t.Errorf("the environment was kept: %s", text)
	}
}

func TestACertificateRequestIsKeptOnlyUntilItIsDecided(t *testing.T) {
	request := &certv1.CertificateSigningRequest{Spec: certv1.CertificateSigningRequestSpec{Request: []byte("request")}}
	if _, _ = newTrimmer().trim(request); len(request.Spec.Request) == 0 {
		t.Error("an open request has been emptied")
	}
	request.Status = certv1.CertificateSigningRequestStatus{Conditions: []certv1.CertificateSigningRequestCondition{{Type: certv1.CertificateApproved}}, Certificate: []byte("signed")}
	if _, _ = newTrimmer().trim(request); len(request.Spec.Request)+len(request.Status.Certificate) > 0 || len(request.Status.Conditions) != 1 {
		t.Errorf("want only the verdict of %v", request)
	}
}

func TestTheTrimmerKeepsNoPodThatHasGone(t *testing.T) {
	trimmer := newTrimmer()
	first, latest := trimmed(t, trimmer, 1, 1, "100m"), trimmed(t, trimmer, 1, 2, "100m")
	if trimmer.forget(first); len(trimmer.siblings) != 1 {
		t.Error("the pod that remains has been forgotten")
	}
	if trimmer.forget(latest); len(trimmer.siblings) != 0 {
		t.Error("the last pod is still kept")
	}
}

func TestAPodThatIsShrinkingStillCountsWithWhatItHas(t *testing.T) {
	pod := trimmed(t, newTrimmer(), 1, 1, "100m")
	has := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2")}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizeInProgress, Status: corev1.ConditionTrue}}
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "web", Resources: &corev1.ResourceRequirements{Requests: has}}}
	if counted := helpers.PodRequests(newTrimmer().trimPod(*pod), helpers.PodResourcesOptions{UseStatusResources: true}); counted.Cpu().String() != "2" {
		t.Errorf("it counts with %s, want 2", counted.Cpu())
	}
}

func TestThirtyThousandPodsFitInAQuarterOf256MiB(t *testing.T) {
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	const sample, replicas = 3000, 20
	trimmer, before := newTrimmer(), heap()
	var pods []*corev1.Pod
	for i := range sample {
		pods = append(pods, trimmed(t, trimmer, i/replicas, i, "100m"))
	}
	if mib := (heap() - before) * (30000 / sample) >> 20; mib > 64 {
		t.Errorf("30,000 pods take %d MiB", mib)
	} else {
		t.Logf("30,000 pods take %d MiB", mib)
	}
	runtime.KeepAlive(pods)
}
