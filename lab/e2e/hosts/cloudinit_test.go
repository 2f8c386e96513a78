//go:build real

package hosts

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
)

// exampleUserData fills deploy/cloud-init/join.yaml in as its comment says, with a repository that it starts.
func exampleUserData(t *testing.T) string {
	t.Helper()
	server := startHost(t, remote.HostRequest{Name: "apt"})
	key := server.holdRepository(t)
	server.sh(t, "systemd-run python3 -m http.server -d /srv/repo 80")
	server.await(t, "curl -fsS localhost/dists/stable/InRelease")
	example, err := os.ReadFile(labtest.InCheckout(t, "deploy/cloud-init/join.yaml"))
	labtest.Check(t, err)
	text := strings.Replace(string(example), "https://apt.example.com", "http://apt.lab.test", 1)
	text = regexp.MustCompile(`(?s)-----BEGIN.*BLOCK-----`).ReplaceAllLiteralString(text, strings.ReplaceAll(key, "\n", "\n      "))
	text = regexp.MustCompile(`DROVER_JOIN_TOKEN.*`).ReplaceAllLiteralString(text, lab.Sh(t, "drover tokens create"))
	// apt would spend seconds on looking for Debian's mirrors, which the lab lacks.
	return text + "apt: {sources_list: '# none'}\n"
}

func TestAHostsLifeFromTheCloudInitExample(t *testing.T) {
	t.Parallel()
	h := startHost(t, remote.HostRequest{Name: "example", UserData: exampleUserData(t)})
	labtest.Want(t, h.sh(t, "cat /var/log/cloud-init-output.log"), "Enrolled as example", "Ready")
	first := h.machine(t)
	h.runPod(t, "lodger")

	step(t, "the kubelet's renewed certificates are approved", func() { rotateKubeletCertificates(t, h, "lodger") })
	step(t, "the device plugin goes to a node with GPUs, and to no other", func() {
		// The coordinator would take the label off a worker, which it knows to have no GPU.
		lab.Sh(t, "kubectl label node control-plane %s=1; kubectl apply --validate=strict -f %s",
			api.LabelAcceleratorCount, labtest.InCheckout(t, "deploy/nvidia-device-plugin.yaml"))
		labtest.Eventually(t, patience, func() error {
			got, err := lab.Try(`kubectl -n kube-system get daemonset nvidia-device-plugin -o jsonpath='{.status.desiredNumberScheduled} '
kubectl -n kube-system get pods -l app.kubernetes.io/name=nvidia-device-plugin -o jsonpath='{.items[*].spec.nodeName}'`, "")
			if got != "1 control-plane" {
				return fmt.Errorf("pods wanted, and their nodes: %q: %w", got, err)
			}
			return nil
		})
		lab.Sh(t, "kubectl -n kube-system delete daemonset nvidia-device-plugin; kubectl label node control-plane %s-", api.LabelAcceleratorCount)
	})
	step(t, "its disk in new hardware is the same machine once that claims it", func() {
		moved := startHost(t, remote.HostRequest{Name: "moved", CopyOf: h.name})
		_, err := remote.RemoveHost.Call(t.Context(), lab.Lab, h.name)
		labtest.Check(t, err)
		moved.await(t, "journalctl -u drover-agent | grep 'drover-agent claim'")
		moved.sh(t, "drover-agent claim")
		labtest.Eventually(t, patience, func() error {
			name, err := lab.Try("timeout 5 kubectl exec lodger -- hostname", "")
			if name != "lodger" {
				return fmt.Errorf("the pod says %q: %w", name, err)
			}
			return nil
		})
		if m := h.machine(t); m.ID != first.ID || m.Phase != api.Ready {
			t.Errorf("machine %s became %s, which is %s", first.ID, m.ID, m.Phase)
		}
	})
}
