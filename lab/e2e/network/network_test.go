//go:build real

// Package network_test joins two hosts behind NAT and a cloud machine to a control plane with a private address.
package network_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
)

var lab *labtest.Lab

func TestMain(m *testing.M) {
	labtest.Main(m, &lab, remote.Options{PrivateControlPlane: true})
}

func awaitPath(t *testing.T, from, to api.MachineName, want api.PathState) {
	t.Helper()
	labtest.Eventually(t, time.Minute, func() error {
		n, err := lab.Client.MachineNetwork(t.Context(), from)
		if !slices.ContainsFunc(n.Paths, func(p api.Path) bool { return p.To == to && p.State == want }) {
			return fmt.Errorf("%s is not %s from %s: %+v %w", to, want, from, n.Paths, err)
		}
		return nil
	})
}

func TestOneNetworkAcrossNATAndCloud(t *testing.T) {
	lab.ServeFrom(t, "cloud", "drover.dev/fleet: hetzner")
	var joins sync.WaitGroup
	for _, name := range []string{"office", "home"} {
		joins.Go(func() {
			if err := lab.JoinHost(name, "--nat"); err != nil {
				t.Error(err)
			}
		})
	}
	if joins.Wait(); t.Failed() {
		return
	}
	lab.ServeFrom(t, "office", "kubernetes.io/hostname: office")
	lab.ServeFrom(t, "home", "kubernetes.io/hostname: home")
	lab.Sh(t, "kubectl wait --for condition=Ready pod/cloud pod/office pod/home --timeout 3m")
	cloud := api.MachineName(lab.Sh(t, "kubectl get pod cloud -o jsonpath={.spec.nodeName}"))

	t.Run("Services and DNS work between all of them", func(t *testing.T) {
		for _, pair := range [][2]string{{"cloud", "office"}, {"office", "cloud"}, {"home", "office"}} {
			lab.AwaitService(t, pair[0], pair[1])
		}
		awaitPath(t, "office", "control-plane", api.Direct)
		awaitPath(t, cloud, "office", api.Direct)
		awaitPath(t, "home", "office", api.Relayed)
		if page := strings.Fields(lab.Sh(t, "drover network home")); !strings.Contains(strings.Join(page, " "), "home office relayed") {
			t.Errorf("drover network says: %s", page)
		}
	})
	t.Run("logs, exec and metrics work behind NAT with certificates checked", func(t *testing.T) {
		lab.Sh(t, "drover-lab exec control-plane -- grep -q kubelet-certificate-authority /etc/kubernetes/manifests/kube-apiserver.yaml")
		lab.Sh(t, "kubectl logs office | grep serving")
		lab.Sh(t, "kubectl get --raw /api/v1/nodes/office/proxy/metrics | grep -q '^kubelet_running_pods'")
	})
	t.Run("the doctor passes, buys a machine, tests it and deletes it", func(t *testing.T) {
		report := lab.Sh(t, "drover doctor --live --yes --image %s --egress web.lab.test:80", lab.Image)
		for _, check := range []string{"permissions", "certificates", "live join", "live services", "live dns", "live egress", "live logs", "live mtu"} {
			if !regexp.MustCompile(`(?m)^ok +` + check + ` `).MatchString(report) {
				t.Errorf("%s is not ok", check)
			}
		}
		if servers, err := remote.Servers.Call(t.Context(), lab.Lab, remote.None{}); err != nil || len(servers) != 1 || strings.Contains(report, lab.Drover.Token) {
			t.Errorf("servers: %v %v", servers, err)
		}
		t.Log(report)
	})
	t.Run("a host port and a NodePort answer on the host's own address beside Docker's policy", func(t *testing.T) {
		lab.Sh(t, `drover-lab exec office -- iptables -P FORWARD DROP
port=$(kubectl get service home -o 'jsonpath={.spec.ports[0].nodePort}')
drover-lab exec office -- sh -ec "own=\$(hostname -I | cut -d' ' -f1); curl -sSm 20 \$own:8080 | grep office; curl -sSm 20 \$own:$port | grep home"`)
		lab.AwaitService(t, "home", "office")
	})
	t.Run("a new key leaves the machine reachable, also after its agent restarts", func(t *testing.T) {
		before, err := lab.Client.MachineNetwork(t.Context(), "office")
		if out := lab.Sh(t, "drover network rotate-key office"); err != nil || strings.Contains(out, string(before.Key)) {
			t.Errorf("the key is unchanged: %s %v", out, err)
		}
		lab.AwaitService(t, "cloud", "office")
		lab.Sh(t, "drover-lab exec office -- systemctl restart drover-agent")
		lab.AwaitService(t, "home", "office")
	})
	t.Run("wiped routes come back", func(t *testing.T) {
		lab.Sh(t, "drover-lab exec home -- sh -c 'ip route flush dev drover0 table all; ip rule delete priority 32700; nft flush table ip drover'")
		lab.AwaitService(t, "home", "cloud")
	})
	t.Run("a policy that is not enforced is said not to be", func(t *testing.T) {
		// Where the kernel could enforce it, the lab's registry lacks the enforcer's image.
		lab.Feed(t, "kubectl apply -f -", `{"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "deny"}, "spec": {"podSelector": {}}}`)
		labtest.Eventually(t, 2*time.Minute, func() error {
			_, err := lab.Try(`kubectl -n kube-system get daemonset drover-network-policy
for said in 'drover machines describe office' 'drover status' 'kubectl get events --field-selector involvedObject.name=deny'; do $said | grep 'NetworkPolicy is not enforced: '; done`, "")
			return err
		})
	})
	t.Run("a deleted machine is no peer", func(t *testing.T) {
		home := lab.Sh(t, "kubectl get node home -o 'jsonpath={.status.addresses[0].address}'")
		lab.Sh(t, "kubectl delete pod home --now; drover machines delete home --yes")
		if out, err := lab.Try("drover-lab exec control-plane -- ping -c 1 -W 1 "+home, ""); err == nil {
			t.Error(out)
		}
		if page := lab.Sh(t, "drover network"); strings.Contains(page, "home") {
			t.Error(page)
		}
	})
	if t.Failed() {
		t.Log(lab.Try("drover network; kubectl get pods -A -o wide; drover-lab exec office -- journalctl -n 30 -u drover-agent", ""))
	}
}
