//go:build real

// Package spine_test follows a workload from pending pods to real machines and back, with the installed debs.
package spine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/lab/internal/demo"
	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
)

var lab *labtest.Lab

func TestMain(m *testing.M) { labtest.Main(m, &lab, remote.Options{NoFleets: true}) }

// peers asks WireGuard itself how many peers the control-plane host has.
func peers(t *testing.T) int {
	t.Helper()
	const ask = `import socket
s = socket.socket(socket.AF_UNIX)
s.connect("/run/wireguard/drover0.sock")
s.send(b"get=1\n\n")
for line in s.makefile():
    if line == "\n": break
    print(line.split("=")[0])`
	return strings.Count(lab.Feed(t, "drover-lab exec control-plane -- python3 -", ask), "public_key")
}

func TestTheDemoPlaysAllFiveSteps(t *testing.T) {
	if err := demo.Play(t.Context(), lab.Lab, lab.Info, t.Output()); err != nil {
		t.Fatal(err)
	}
	if nodes := lab.Sh(t, "kubectl get nodes -o name"); nodes != "node/control-plane" {
		t.Errorf("Nodes left: %s", nodes)
	}
	labtest.Eventually(t, 10*time.Second, func() error {
		if n := peers(t); n != 0 {
			return fmt.Errorf("%d peers are left", n)
		}
		return nil
	})
}

func TestAMachineIsWhatWasBoughtAndSurvivesTheCoordinator(t *testing.T) {
	lab.Feed(t, "drover apply -f -", demo.Fleet)
	lab.Feed(t, "kubectl apply -f -", strings.Replace(demo.Workload, "replicas: 2", "replicas: 1", 1))
	labtest.Eventually(t, time.Minute, func() error {
		if servers, err := remote.Servers.Call(t.Context(), lab.Lab, remote.None{}); err != nil || len(servers) == 0 {
			return fmt.Errorf("no server yet: %w", err)
		}
		return nil
	})
	lab.Sh(t, "drover-lab kill leader; kubectl rollout status deployment web --timeout 3m")
	machines, err := lab.Bought(t.Context())
	if err != nil || len(machines) != 1 || peers(t) != 1 {
		t.Fatalf("want one machine, which is the one peer: %v %v", machines, err)
	}
	m := machines[0]
	node, err := lab.Kube.CoreV1().Nodes().Get(t.Context(), string(m.Name), metav1.GetOptions{})
	labtest.Check(t, err)
	for key, want := range map[string]string{
		"node.kubernetes.io/instance-type": "cx23", "topology.kubernetes.io/region": "hel1", "cfke.io/zone": "hel1",
		"cfke.io/provider": "hetzner", "cfke.io/instance-family": "cx", "karpenter.sh/capacity-type": "on-demand", "drover.dev/fleet": "hetzner",
	} {
		if node.Labels[key] != want {
			t.Errorf("label %s = %q, want %q", key, node.Labels[key], want)
		}
	}
	if got := node.Status.Addresses[0].Address; got != m.OverlayIP.String() || node.Spec.ProviderID != m.ID.ProviderID() {
		t.Errorf("the Node has the address %s and provider ID %s, want the machine's", got, node.Spec.ProviderID)
	}
	if hw := m.Enrolment.Hardware; hw.CPU != 2 || hw.Memory < 3800 || hw.Memory > 4096 {
		t.Errorf("the agent found %+v on a server with 2 vCPUs and 4 GiB", hw)
	}
	estimate := api.Scheduling{}.Allocatable(&m.Offer)
	if node.Status.Allocatable.Cpu().Cmp(*estimate.Cpu()) != 0 || node.Status.Allocatable.Memory().Cmp(*estimate.Memory()) < 0 {
		t.Errorf("the node offers %v, less than the %v that was planned with", node.Status.Allocatable, estimate)
	}
	lab.Sh(t, "drover-lab exec %s -- systemctl is-active drover-agent drover-containerd drover-kubelet", m.Name)

	lab.Sh(t, "drover-lab exec control-plane -- ping -c 1 -W 5 %s", m.OverlayIP)
	if _, err := lab.Try(fmt.Sprintf("drover-lab exec control-plane -- ping -c 1 -W 1 %s", m.Server.PublicIP), ""); err == nil {
		t.Error("the firewall lets in more than WireGuard")
	}
	for _, verb := range []string{"list secrets --all-namespaces", "create secrets -n kube-system", "create pods", "create pods --subresource exec", "update daemonsets", "create clusterrolebindings"} {
		if out, _ := lab.Try("kubectl auth can-i --as system:serviceaccount:drover-system:drover-coordinator "+verb, ""); out != "no" {
			t.Errorf("may the coordinator %s? %q", verb, out)
		}
	}
	lab.Sh(t, "drover fleets delete hetzner --yes")
	if servers := lab.Sh(t, "drover-lab servers -o json"); servers != "[]" {
		t.Errorf("the cloud still holds %s", servers)
	}
}
