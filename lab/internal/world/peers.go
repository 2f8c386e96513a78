package world

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"

	"drover.dev/drover/lab/backend"
	"drover.dev/drover/lab/internal/controlplane"
	"drover.dev/drover/lab/internal/supplies"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
)

// podNetwork stands for a CNI that costs the peers no time at all.
const podNetwork = `mkdir -p /etc/cni/net.d
echo '{"cniVersion":"1.0.0","name":"by-hand","plugins":[{"type":"ptp","ipam":{"type":"host-local","subnet":"192.168.0.0/24"}}]}' >/etc/cni/net.d/10-by-hand.conflist
`

// preinstalled runs at the very start of the boot, so that systemd starts the kubelet as early as it would a unit
// that was enabled in the image.
const preinstalled = `#cloud-boothook
#!/bin/sh
systemctl() { command systemctl --no-block "$@"; }
%s%s
mkdir -p /etc/kubernetes /var/lib/kubelet
cat >/etc/kubernetes/bootstrap-kubelet.conf <<END
{"apiVersion": "v1", "kind": "Config", "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
 "clusters": [{"name": "c", "cluster": {"server": "https://%s", "insecure-skip-tls-verify": true}}], "users": [{"name": "c", "user": {"token": "%s"}}]}
END
echo '{"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration", "cgroupDriver": "systemd"}' >/var/lib/kubelet/config.yaml
systemctl start kubelet
`

const kubeadmJoin = `#!/bin/sh
cd /usr/local/bin
mkdir -p /opt/cni/bin
github=https://mirror.lab.test/github.com kubernetes=https://mirror.lab.test/dl.k8s.io/release/v` + supplies.KubernetesVersion + `/bin/linux/` + runtime.GOARCH + `
curl -fsS -O $kubernetes/kubelet -O $kubernetes/kubeadm &
curl -fsS -o runc $github/opencontainers/runc/releases/download/v` + supplies.RuncVersion + `/runc.` + runtime.GOARCH + ` &
curl -fsS $github/containerd/containerd/releases/download/v` + supplies.ContainerdVersion + `/containerd-static-` + supplies.ContainerdVersion + `-linux-` + runtime.GOARCH + `.tar.gz | tar -xzC /usr/local &
curl -fsS $github/containernetworking/plugins/releases/download/v` + supplies.CNIVersion + `/cni-plugins-linux-` + runtime.GOARCH + `-v` + supplies.CNIVersion + `.tgz | tar -xzC /opt/cni/bin &
wait
chmod +x *
%s%s
%s --ignore-preflight-errors=SystemVerification
`

func (w *World) bootPeer(ctx context.Context, peer remote.Peer) (time.Duration, error) {
	if w.machines == nil {
		return 0, errors.New("only real machines boot")
	}
	admin, adminErr := controlplane.Client(w.info.Kubeconfig)
	join, joinErr := w.machines.Script(ctx, controlplane.Host, "kubeadm token create --print-join-command")
	if err := errors.Join(adminErr, joinErr); err != nil {
		return 0, err
	}
	name := string(peer) + "-" + rand.String(5)
	spec := backend.Spec{Name: name, InstanceID: name, Offer: api.Offer{CPU: 2, Memory: 4096}}
	spec.UserData = fmt.Sprintf(kubeadmJoin, podNetwork, controlplane.ByHand, strings.TrimSpace(join))
	var layers []string
	if peer == remote.Preinstalled {
		words := strings.Fields(join) // kubeadm join ADDRESS --token TOKEN ...
		spec.UserData, layers = fmt.Sprintf(preinstalled, podNetwork, controlplane.ByHand, words[2], words[4]), []string{w.supplies.Preinstalled}
	}
	start := time.Now()
	if _, err := w.machines.StartWith(ctx, spec, layers...); err != nil {
		return 0, err
	}
	nodes := admin.CoreV1().Nodes()
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		node, err := nodes.Get(ctx, name, metav1.GetOptions{})
		return err == nil && slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		}), nil
	})
	took := time.Since(start)
	return took, errors.Join(err, w.machines.Destroy(ctx, name), nodes.Delete(ctx, name, metav1.DeleteOptions{}))
}
