//go:build real

// Package coordinator_test takes the installed coordinator through what docs/availability.md has an operator do.
package coordinator_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"drover.dev/drover/lab/internal/controlplane"
	"drover.dev/drover/lab/internal/demo"
	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/client"
)

var lab *labtest.Lab

func TestMain(m *testing.M) { labtest.Main(m, &lab, remote.Options{NoFleets: true}) }

// onHost runs a script as root on the control-plane host.
func onHost(t *testing.T, script string) string {
	t.Helper()
	return lab.Feed(t, "drover-lab exec control-plane -- sh -ex", "export HOME=/root; cd\n"+script)
}

func awaitAgents(t *testing.T, count int) (machines []api.Machine) {
	t.Helper()
	labtest.Eventually(t, 90*time.Second, func() (err error) {
		machines, err = lab.Client.Machines(t.Context(), client.MachineFilter{})
		for _, m := range machines {
			if m.Phase != api.Ready || !m.Live.AgentConnected {
				return fmt.Errorf("machine %s is %s, %+v", m.Name, m.Phase, m.Live)
			}
		}
		if len(machines) != count {
			return fmt.Errorf("%d machines, want %d (%w)", len(machines), count, err)
		}
		return nil
	})
	return machines
}

func TestALostCoordinatorIsRestoredAndAdoptsWhatCameSince(t *testing.T) {
	lab.Feed(t, "drover apply -f -", demo.Fleet)
	onHost(t, "drover backup drover.backup; cp /var/lib/drover-coordinator/seal.key .")
	lab.Feed(t, "kubectl apply -f - && kubectl rollout status deployment web --timeout 2m", strings.Replace(demo.Workload, "replicas: 2", "replicas: 1", 1))
	before := awaitAgents(t, 2)
	const pods = "kubectl get pods -o jsonpath='{.items[*].status.containerStatuses[*].containerID}'"
	running := lab.Sh(t, pods)

	onHost(t, `systemctl stop drover-coordinator
mv /var/lib/drover-coordinator lost
drover-coordinator restore drover.backup --seal-key seal.key --advertise control-plane.lab.test --mirror https://mirror.lab.test
systemctl enable --now drover-coordinator
install -D -m 600 /var/lib/drover-coordinator/admin.yaml ~/.config/drover/config.yaml`)
	labtest.Eventually(t, time.Minute, func() error {
		if out, err := lab.Try("drover strays list", ""); !strings.Contains(out, "can be adopted") {
			return fmt.Errorf("%s (%w)", out, err)
		}
		return nil
	})
	onHost(t, "drover strays adopt --all; drover fleets resume --all")
	for i, m := range awaitAgents(t, 2) {
		if m.ID != before[i].ID || m.Server.ID != before[i].Server.ID {
			t.Errorf("machine %s is another than before", m.Name)
		}
	}
	// This goes over the overlay.
	labtest.Eventually(t, time.Minute, func() error {
		_, err := lab.Try("kubectl exec deployment/web --request-timeout 5s -- true", "")
		return err
	})
	if now := lab.Sh(t, pods); now != running {
		t.Errorf("the containers were %s and are %s", running, now)
	}
}

func TestRecoveryByRootLeavesAServiceThatStarts(t *testing.T) {
	before, err := lab.Client.Machines(t.Context(), client.MachineFilter{})
	labtest.Check(t, err)
	onHost(t, "systemctl stop drover-coordinator; drover-coordinator recover --yes; timeout 60 systemctl start drover-coordinator")
	awaitAgents(t, len(before))
}

func TestDeletingTheAdoptedHostLeavesItsKubeletAndControlPlaneAlone(t *testing.T) {
	const theirs = `systemctl show -P MainPID kubelet containerd drover-coordinator; pgrep -l 'etcd|kube|coredns'
find /etc/kubernetes /var/lib/kubelet/pki /var/lib/kubelet/config.yaml /opt/cni/bin /usr/bin/drover-agent | sort
kubectl get node control-plane -o jsonpath='{.metadata.uid} {.spec.unschedulable} {.metadata.deletionTimestamp}'`
	before := onHost(t, theirs)
	lab.Sh(t, "drover machines delete --yes control-plane")
	labtest.Eventually(t, time.Minute, func() error {
		_, err := lab.Try("drover-lab exec control-plane -- sh -c '! ls -d /var/lib/drover-agent && ! ip link show drover0 && ! pgrep -a drover-agent'", "")
		return err
	})
	if after := onHost(t, theirs); after != before {
		t.Errorf("before:\n%s\nafter:\n%s", before, after)
	}
}

// addNodes joins hosts with kubeadm, as further control-plane hosts would be, and gives them the coordinator's image.
func addNodes(t *testing.T, image string, names ...string) {
	t.Helper()
	join := onHost(t, "kubeadm token create --print-join-command")
	var joins errgroup.Group
	for _, name := range names {
		joins.Go(func() error {
			_, err := lab.Try(fmt.Sprintf(`drover-lab host %s </dev/null
drover-lab exec control-plane -- tar -c /usr/local/bin </dev/null | drover-lab exec %[1]s -- tar -xC /
drover-lab exec %[1]s -- sh -e
drover-lab exec %[1]s -- ctr -n k8s.io images import - <%s`, name, image), controlplane.ByHand+join+" --ignore-preflight-errors=SystemVerification")
			return err
		})
	}
	if err := joins.Wait(); err != nil {
		t.Fatal(err)
	}
}

// This comes last, because it ends with another Drover cluster than the lab's.
func TestTheImageRunsInTheClusterFromTheManifests(t *testing.T) {
	root, err := labtest.Checkout()
	labtest.Check(t, err)
	manifest := func(name string) string {
		data, err := os.ReadFile(filepath.Join(root, "deploy", "coordinator", name))
		labtest.Check(t, err)
		// The lab has no way out to upstream, and a node of the Drover cluster before this one may hold the default range.
		return strings.ReplaceAll(string(data), "[init,", "[init, --mirror=https://mirror.lab.test, --overlay-cidr=10.209.0.0/16,")
	}
	image := filepath.Join(root, "dist", "drover-coordinator_"+runtime.GOARCH+".tar")
	lab.Sh(t, "drover-lab exec control-plane -- ctr -n k8s.io images import - <%s", image)
	onHost(t, "systemctl disable --now drover-coordinator; rm -r /var/lib/drover-coordinator")
	defer func() {
		if t.Failed() {
			t.Log(lab.Try(`kubectl get pods -A; drover-lab exec control-plane -- sh -c 'tail /var/log/pods/*drover*/*/*.log'`, ""))
		}
	}()
	lab.Sh(t, "kubectl label node control-plane drover.dev/coordinator=first")
	lab.Feed(t, "kubectl apply -f - && kubectl -n kube-system wait --for condition=complete job/drover-init --timeout 60s", manifest("init.yaml"))
	lab.Feed(t, "kubectl apply -f - && kubectl -n drover-system rollout status daemonset/drover-coordinator --timeout 60s", manifest("members.yaml"))
	out := onHost(t, `cp /var/lib/drover-coordinator/admin.yaml ~/.config/drover/config.yaml
drover members list
curl -fsS --cacert /var/lib/drover-coordinator/ca.crt https://localhost:7443/agent/v1/package/$(dpkg --print-architecture).sha256; echo; sha256sum drover-agent_*.deb`)
	if lines := strings.Split(out, "\n"); len(lines) != 4 || !strings.Contains(lines[1], "leader") || !strings.HasPrefix(lines[3], lines[2]+" ") {
		t.Errorf("want a leader that serves the agent's package, got\n%s", out)
	}

	addNodes(t, image, "two", "three")
	out = onHost(t, `address=$(kubectl get node control-plane -o jsonpath='{.status.addresses[0].address}')
{
	kubectl -n drover-system create secret generic drover-join --from-literal server=$address --from-file /var/lib/drover-coordinator/seal.key
	kubectl label node two three drover.dev/coordinator=member
	kubectl -n drover-system wait --for jsonpath={.status.numberReady}=3 daemonset/drover-coordinator --timeout 90s
} >&2
drover members list`)
	if strings.Count(out, "follower") != 2 || strings.Count(out, " ok") != 3 {
		t.Errorf("want a leader and two followers in order, got\n%s", out)
	}
}
