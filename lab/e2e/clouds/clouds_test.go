//go:build real

// Package clouds_test runs real machines of all three clouds in one cluster, and sends them traffic from outside.
package clouds_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/lab/emulator/clouds"
	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
)

var lab *labtest.Lab

func TestMain(m *testing.M) {
	labtest.Main(m, &lab, remote.Options{Clouds: clouds.Providers, NoFleets: true})
}

const fleet = `
apiVersion: drover.dev/v1
kind: Fleet
metadata: {name: %[1]s}
spec:
  account: %[1]s
  regions: [%s]
  ingress:
    ports: [{port: 30080}]
    loadBalancers: [lab]
    warmUp: 15s
  scaleDown: {after: 2s, minAge: 2s, usePaidTime: false}
  %s
`

var regions = map[api.Provider]api.Region{api.Hetzner: "hel1", api.AWS: "us-east-1", api.GCP: "us-central1"}

func applyFleet(t *testing.T, provider api.Provider, more string) {
	t.Helper()
	lab.Feed(t, "drover apply -f -", fmt.Sprintf(fleet, provider, regions[provider], more))
}

// workload serves its pod's name, and goes on for a moment after it is told to stop, as a pod behind a Service has to.
const workload = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: web, cloud: %[1]s}}
  template:
    metadata: {labels: {app: web, cloud: %[1]s}}
    spec:
      nodeSelector: {cfke.io/provider: %[1]s, kubernetes.io/arch: %[3]s}
      terminationGracePeriodSeconds: 3
      containers:
        - name: web
          image: registry.lab.test/busybox:latest
          command: [sh, -c, 'hostname >/tmp/index.html; exec httpd -f -p 8080 -h /tmp']
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1}
          resources: {requests: {cpu: %[4]s, memory: 64Mi}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: NodePort
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080, nodePort: 30080}]
`

func deploy(t *testing.T, provider api.Provider, replicas int, cpu string) {
	t.Helper()
	lab.Feed(t, "kubectl apply -f -", fmt.Sprintf(workload, provider, replicas, runtime.GOARCH, cpu))
}

func bought(t *testing.T) []api.Machine {
	t.Helper()
	machines, err := lab.Bought(t.Context())
	labtest.Check(t, err)
	return machines
}

func TestPodsOnThreeCloudsTalkToEachOther(t *testing.T) {
	for _, provider := range clouds.Providers {
		applyFleet(t, provider, "")
		deploy(t, provider, 1, "100m")
	}
	lab.Sh(t, "kubectl wait deployment hetzner aws gcp --for condition=Available --timeout 3m")
	pods, err := lab.Kube.CoreV1().Pods(metav1.NamespaceDefault).List(t.Context(), metav1.ListOptions{})
	if err != nil || len(pods.Items) != 3 {
		t.Fatalf("want three pods: %v", err)
	}
	for i, from := range pods.Items {
		for _, to := range slices.Delete(slices.Clone(pods.Items), i, i+1) {
			labtest.Eventually(t, time.Minute, func() error {
				page, err := lab.Try(fmt.Sprintf(`kubectl exec %s -- sh -c "printf 'GET / HTTP/1.0\r\n\r\n' | nc -w 3 %s 8080"`, from.Name, to.Status.PodIP), "")
				if err == nil && !strings.HasSuffix(page, to.Name) {
					err = fmt.Errorf("%s got %q from %s", from.Name, page, to.Name)
				}
				return err
			})
		}
	}
	for _, m := range bought(t) {
		checkFromOutside(t, m)
	}
	lab.Sh(t, "kubectl delete deployment aws gcp; drover fleets delete aws --yes --no-wait; drover fleets delete gcp --yes")
}

func checkFromOutside(t *testing.T, m api.Machine) {
	t.Helper()
	own := lab.Sh(t, "drover-lab exec %s -- ip -brief address show eth0", m.Name)
	if strings.Contains(own, m.Server.PublicIP.String()) != (m.Provider == api.Hetzner) {
		t.Errorf("%s has the address %s: only Hetzner's machines see their public one", m.Name, own)
	}
	url := lab.Sh(t, "drover-lab balancer %s --port 30080", m.Provider)
	labtest.Eventually(t, time.Minute, func() error { return get(t.Context(), url) })
	const connect = "drover-lab exec control-plane -- timeout 1 bash -c 'echo >/dev/tcp/%s/%d'"
	lab.Sh(t, connect, m.Server.PublicIP, 30080)
	if _, err := lab.Try(fmt.Sprintf(connect, m.Server.PublicIP, 22), ""); err == nil {
		t.Errorf("%s lets in SSH unasked", m.Name)
	}
	node, err := lab.Kube.CoreV1().Nodes().Get(t.Context(), string(m.Name), metav1.GetOptions{})
	if err != nil || !slices.Contains(node.Status.Addresses, corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: m.Server.PublicIP.String()}) {
		t.Errorf("the Node of %s has the addresses %v, without %s: %v", m.Name, node.Status.Addresses, m.Server.PublicIP, err)
	}
}
