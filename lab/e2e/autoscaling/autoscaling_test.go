//go:build real

// Package autoscaling_test lets a HorizontalPodAutoscaler, fed by metrics-server, drive real machines up and down.
package autoscaling_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"drover.dev/drover/lab/internal/demo"
	"drover.dev/drover/lab/internal/supplies"
	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
)

var lab *labtest.Lab

func TestMain(m *testing.M) { labtest.Main(m, &lab, remote.Options{NoFleets: true}) }

// await waits for so many machines, each with one running pod.
func await(t *testing.T, machines int) {
	t.Helper()
	labtest.Eventually(t, 3*time.Minute, func() error {
		time.Sleep(time.Second)
		bought, err := lab.Bought(t.Context())
		if running := strings.Fields(lab.Sh(t, "kubectl get pods --field-selector status.phase=Running -o name")); err == nil && (len(bought) != machines || len(running) != machines) {
			err = fmt.Errorf("%d machines and pods %v, want %d of each; the autoscaler says %s", len(bought), running, machines,
				lab.Sh(t, "kubectl get hpa worker -o jsonpath={.status} --ignore-not-found"))
		}
		return err
	})
	t.Logf("%d machines at %s", machines, time.Now().Format(time.TimeOnly))
}

func TestLoadOnAPodBuysAMachineAndItsEndRemovesIt(t *testing.T) {
	cache, err := supplies.Default(os.Stderr)
	labtest.Check(t, err)
	program, err := cache.MetricsServer(t.Context())
	labtest.Check(t, err)
	lab.Feed(t, "drover apply -f -", demo.Fleet+"  instanceTypes: [cx23]\n")
	lab.Sh(t, `kubectl apply -f workload.yaml
drover-lab exec control-plane -- install -D /dev/stdin /opt/metrics/metrics-server <%q
kubectl apply -f metrics-server.yaml
for addon in metrics-server coredns; do kubectl -n kube-system patch deployment $addon --patch-file ../../../deploy/addons/control-plane.yaml; done
kubectl -n kube-system scale deployment metrics-server --replicas 1`, program)
	await(t, 1)

	first := lab.Sh(t, "kubectl get pods -o name")
	lab.Sh(t, "kubectl exec %s -- dd if=/dev/zero of=/load/ballast bs=1M count=56", first)
	await(t, 2)

	lab.Sh(t, "kubectl exec %s -- rm -f /load/ballast", first)
	await(t, 1)

	// With the add-ons on the control plane, nothing keeps the last machine.
	lab.Sh(t, "kubectl delete -f workload.yaml")
	await(t, 0)
}
