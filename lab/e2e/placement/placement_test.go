//go:build simulated

// Package placement_test checks buying, binding and the webhook against the real API server and scheduler.
package placement_test

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"drover.dev/drover/lab/imagestest"
	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
)

var lab *labtest.Lab

func TestMain(m *testing.M) {
	labtest.Main(m, &lab, remote.Options{Simulated: true, Clouds: []api.Provider{api.Hetzner, api.AWS}})
}

// deploy applies a Deployment. spec holds more fields of its pods.
func deploy(t *testing.T, name string, replicas int, image, cpu, spec string) {
	t.Helper()
	lab.Feed(t, "kubectl apply -f -", fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec: {containers: [{name: app, image: "%[3]s", resources: {requests: {cpu: %s}}}], %s}
`, name, replicas, image, cpu, spec))
}

// awaitPlaced returns the machine of each pod of a Deployment.
func awaitPlaced(t *testing.T, name string, replicas int) (machines []api.Machine) {
	t.Helper()
	var nodes []string
	labtest.Eventually(t, 2*time.Minute, func() error {
		if nodes = strings.Fields(lab.Sh(t, "kubectl get pods -l app=%s -o jsonpath='{.items[*].spec.nodeName}'", name)); len(nodes) != replicas {
			return fmt.Errorf("%d of %d pods have a node:\n%s", len(nodes), replicas, lab.Sh(t, "drover status; drover machines list"))
		}
		return nil
	})
	for _, node := range nodes {
		m, err := lab.Client.Machine(t.Context(), api.MachineName(node))
		labtest.Check(t, err)
		machines = append(machines, m)
	}
	return machines
}

func podOf(t *testing.T, name string) string {
	t.Helper()
	var pod string
	labtest.Eventually(t, time.Minute, func() (err error) {
		pod, err = lab.Try(fmt.Sprintf("kubectl get pods -l app=%s -o jsonpath='{.items[0].metadata.name}'", name), "")
		return err
	})
	return pod
}

func TestASinglePlatformImageIsKeptToItsArchitectureAndBound(t *testing.T) {
	registry := imagestest.New()
	server := httptest.NewServer(registry)
	defer server.Close()
	image := strings.TrimPrefix(server.URL, "http://") + "/arm"
	registry.Push(t, image, "arm64")
	dryRun := "kubectl run probe --dry-run=server -o json --image " + image
	lab.Await(t, dryRun, `"arm64"`)
	for _, flags := range []string{"-n kube-system", "-l drover.dev/skip-webhook=true", `--overrides '{"spec":{"nodeSelector":{"kubernetes.io/arch":"amd64"}}}'`} {
		if pod := lab.Sh(t, "%s %s", dryRun, flags); strings.Contains(pod, "arm64") {
			t.Errorf("with %s the pod was changed:\n%s", flags, pod)
		}
	}
	deploy(t, "arm", 1, image, "1", "")
	m := awaitPlaced(t, "arm", 1)[0]
	if m.Arch != api.ARM64 {
		t.Errorf("the pod is on %s", m.InstanceType)
	}
	lab.Await(t, "kubectl get events --field-selector source=drover,involvedObject.name="+podOf(t, "arm"), "bound to "+string(m.Name))
	lab.Await(t, "drover why pod/default/"+podOf(t, "arm"), "for 1 pod of default/arm")
}

// P8.
func TestARequiredSpreadLandsEvenly(t *testing.T) {
	deploy(t, "spread", 4, lab.Image, "100m", `nodeSelector: {cfke.io/provider: aws}, topologySpreadConstraints: [
      {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: spread}}}]`)
	zones := map[api.Zone]int{}
	for _, m := range awaitPlaced(t, "spread", 4) {
		zones[m.Zone]++
	}
	if zones["us-east-1a"] != 2 || zones["us-east-1b"] != 2 {
		t.Errorf("pods by zone: %v", zones)
	}
}

func TestAnUnboundClaimGetsAMachineOnItsOwnCloud(t *testing.T) {
	root, err := labtest.Checkout()
	labtest.Check(t, err)
	lab.Sh(t, "kubectl apply -f %s", filepath.Join(root, "deploy", "volumes", "storageclasses.yaml"))
	for class, want := range map[string]api.Provider{"aws-gp3": api.AWS, "hetzner-volume": api.Hetzner} {
		lab.Feed(t, "kubectl apply -f -", fmt.Sprintf(`{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": %[1]q},
			"spec": {"storageClassName": %[1]q, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "10Gi"}}}}`, class))
		// Too large for the machines of the other tests.
		deploy(t, class, 1, lab.Image, "3", "volumes: [{name: data, persistentVolumeClaim: {claimName: "+class+"}}]")
		var m api.Machine
		labtest.Eventually(t, time.Minute, func() error {
			var e api.PodExplanation
			if err := json.Unmarshal([]byte(lab.Sh(t, "drover why -o json pod/default/%s", podOf(t, class))), &e); err != nil || e.Machine == "" {
				return fmt.Errorf("no machine for the pod: %+v", e)
			}
			m, err = lab.Client.Machine(t.Context(), e.Machine)
			return err
		})
		if m.Provider != want {
			t.Errorf("a claim of %s got a machine on %s", class, m.Provider)
		}
	}
}

func TestAnImpossiblePodGetsTheSameReasonFromWhyAndFromItsEvents(t *testing.T) {
	deploy(t, "huge", 1, lab.Image, "5000", "")
	pod := podOf(t, "huge")
	lab.Await(t, "drover why pod/default/"+pod, "RULED OUT AS")
	e, err := lab.Client.WhyPod(t.Context(), "default", pod)
	labtest.Check(t, err)
	lab.Await(t, "kubectl get events --field-selector reason=NoMachine,involvedObject.name="+pod, e.Message)
	t.Log(lab.Sh(t, "drover why pod/default/%s; drover why pod/default/%s; drover machines list --all", pod, podOf(t, "spread")))
	if _, err := lab.Try("drover why "+pod, ""); err == nil || !strings.Contains(err.Error(), "pod/NAMESPACE/NAME") {
		t.Errorf("without a kind: %v", err)
	}
}
