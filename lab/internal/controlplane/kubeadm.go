package controlplane

import (
	"context"
	_ "embed"
	"net/netip"
	"strings"

	"k8s.io/client-go/tools/clientcmd"

	"drover.dev/drover/lab/backend"
	"drover.dev/drover/lab/internal/container"
	"drover.dev/drover/lab/internal/internet"
	"drover.dev/drover/lab/internal/supplies"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
)

// Host is the name of the control-plane machine.
const Host = "control-plane"

// ByHand is the start of a script that sets containerd and the kubelet up as kubeadm's manual says, on a machine with
// the preinstalled layer.
//
//go:embed byhand.sh
var ByHand string

//go:embed kubeadm.sh
var kubeadmInit string

//go:embed flannel.yaml
var flannel string

// StartKubeadm boots a machine, runs `kubeadm init` on it, and writes a kubeconfig that works from the lab's host.
func StartKubeadm(ctx context.Context, machines *container.Fleet, preinstalled, kubeconfig string, network remote.ClusterNetwork) error {
	spec := backend.Spec{Name: Host, InstanceID: Host, Offer: api.Offer{CPU: 4, Memory: 8192}, Private: network.PrivateControlPlane}
	addresses, err := machines.StartWith(ctx, spec, preinstalled)
	if err != nil {
		return err
	}
	if err := machines.AwaitBoot(ctx, Host); err != nil {
		return err
	}
	admin, err := machines.Script(ctx, Host, ByHand+kubeadmInit, supplies.KubernetesVersion, PodCIDR, ServiceCIDR)
	if err != nil {
		return err
	}
	if network.Flannel {
		if _, err := machines.Script(ctx, Host, `echo "$1" | kubectl apply -f -`, strings.Replace(flannel, "POD_CIDR", PodCIDR, 1)); err != nil {
			return err
		}
	}
	published, err := internet.Router.Publish(ctx, netip.AddrPortFrom(addresses.Public, 6443))
	if err != nil {
		return err
	}
	config, err := clientcmd.Load([]byte(admin))
	if err != nil {
		return err
	}
	for _, cluster := range config.Clusters {
		cluster.Server = "https://" + published.String()
	}
	if err := clientcmd.WriteToFile(*config, kubeconfig); err != nil {
		return err
	}
	client, err := Client(kubeconfig)
	if err != nil {
		return err
	}
	return awaitControllers(ctx, client)
}
