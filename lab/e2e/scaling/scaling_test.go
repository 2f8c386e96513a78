//go:build simulated

// Package scaling_test tries scaling as an operator meets it, against Kubernetes' own controllers and eviction API.
package scaling_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
)

var lab *labtest.Lab

func TestMain(m *testing.M) { labtest.Main(m, &lab, remote.Options{Simulated: true, NoFleets: true}) }

func apply(t *testing.T, spec string) {
	t.Helper()
	lab.Feed(t, "drover apply -f -", `{apiVersion: drover.dev/v1, kind: Fleet, metadata: {name: pool},
  spec: {account: hetzner, regions: [hel1], scaleDown: {after: 1s, minAge: 1s, usePaidTime: false}, `+spec+`}}`)
}

const loneReplica = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      nodeSelector: {kubernetes.io/arch: amd64}
      containers: [{name: web, image: %s, resources: {requests: {cpu: 500m}}}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}`

// watchReady returns a function that tells the fewest pods that were serving at any moment since.
func watchReady(t *testing.T) (fewest func() int) {
	t.Helper()
	events, err := lab.Kube.CoreV1().Pods(metav1.NamespaceDefault).Watch(t.Context(), metav1.ListOptions{})
	labtest.Check(t, err)
	result := make(chan int)
	go func() {
		serving, least := map[string]bool{}, 1
		for event := range events.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok {
				delete(serving, pod.Name)
				for _, c := range pod.Status.Conditions {
					if c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil && event.Type != watch.Deleted {
						serving[pod.Name] = true
					}
				}
				least = min(least, len(serving))
			}
		}
		result <- least
	}()
	return func() int { events.Stop(); return <-result }
}

// S3.
func TestALoneReplicaMovesOnlyOnceItStartsBeforeItIsEvicted(t *testing.T) {
	apply(t, "instanceTypes: [cx53], size: {count: 1}")
	lab.Feed(t, "kubectl apply -f -", fmt.Sprintf(loneReplica, lab.Image))
	lab.Sh(t, "kubectl rollout status deployment web --timeout 1m")
	large := lab.Sh(t, "kubectl get pods -o jsonpath={.items[0].spec.nodeName}")
	apply(t, "description: any type")
	lab.Await(t, "drover status", large+" is underused", "PodDisruptionBudget default/web")
	lab.Await(t, "drover why machine/"+large, "PodDisruptionBudget default/web")

	lab.Sh(t, `drover fleets pause pool
kubectl patch deployment web -p '{"spec":{"template":{"metadata":{"annotations":{"drover.dev/start-before-evict":"true"}}}}}'
kubectl rollout status deployment web --timeout 1m`)
	lab.Await(t, "kubectl get pods -o name | wc -l", "1")
	lab.Await(t, "drover fleets list", "(paused)", "1 of 10")
	fewest := watchReady(t)
	lab.Sh(t, "drover fleets resume --all")
	lab.Await(t, "drover why machine/"+large, "it is gone: consolidation")
	if n := fewest(); n != 1 {
		t.Errorf("%d pods were Ready during the move", n)
	}
	lab.Await(t, "kubectl get deployment web -o jsonpath='{.spec.replicas} {.status.readyReplicas}'", "1 1")
	lab.Await(t, "drover machines list", "cx23")
}

func TestSchedulesNotificationsAndDeletionFromTheCommandLine(t *testing.T) {
	posts := make(chan string, 9)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { posts <- r.URL.Path }))
	defer hook.Close()
	lab.Feed(t, "drover notifications channels add-webhook chat --url-file -", hook.URL+"/token\n")
	if list := lab.Sh(t, "drover notifications channels list"); strings.Contains(list, "token") || !strings.Contains(list, "chat") {
		t.Errorf("the channels are:\n%s", list)
	}
	soon := time.Now().UTC().Add(3 * time.Second).Format("2006-01-02T15:04:05")
	apply(t, fmt.Sprintf(`template: {labels: {team: a}}, end: {date: %s},
  schedules: [{name: rush, repeat: daily, start: "%s", timeZone: UTC, count: 2}]`, time.Now().AddDate(0, 0, 3).Format(time.DateOnly), soon))
	lab.Await(t, "drover fleets describe pool", "set the minimum from 0 to 2", "rush next runs at")
	lab.Await(t, "kubectl get nodes -l team=a -o name | wc -l", "2")
	lab.Await(t, "drover notifications list", "Fleet pool ends at", "1 of 1")
	if path := <-posts; path != "/token" {
		t.Errorf("posted to %s", path)
	}
	lab.Await(t, "drover notifications read --all; drover notifications list", "extend spec.end.date", "No notifications.")
	lab.Await(t, "echo n | drover fleets delete pool 2>&1 || true", "2 machines will be deleted with their disks", "nothing was changed")
}
