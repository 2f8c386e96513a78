// Package cni recognises a pod network that is already installed, and says whether it can work over the overlay.
//
// The overlay carries only packets between the nodes' overlay addresses for such a network. So it must wrap pods'
// packets in the nodes' own, and send those through the overlay's interface.
package cni

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"drover.dev/drover/pkg/api"
)

// Interface is the overlay's, on every node.
const Interface = "drover0"

// Installed is a pod network's DaemonSet. The zero value stands for none.
type Installed struct {
	CNI       api.CNI
	DaemonSet *appsv1.DaemonSet
	// container is the index of the network's daemon.
	container int
}

// chained plugins add to another network, and work with any.
var chained = []string{"multus", "istio", "linkerd", "whereabouts", "kuma", "consul", "sriov"}

// Look is Find on the whole DaemonSets. The coordinator's cache drops their arguments and environment.
func Look(ctx context.Context, c kubernetes.Interface) (Installed, error) {
	list, err := c.AppsV1().DaemonSets(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if err != nil {
		return Installed{}, fmt.Errorf("list the DaemonSets: %w", err)
	}
	var daemonSets []*appsv1.DaemonSet
	for i := range list.Items {
		daemonSets = append(daemonSets, &list.Items[i])
	}
	return Find(daemonSets)
}

// Find looks for a pod network among the cluster's DaemonSets. One that cannot work in any mode is an error.
func Find(daemonSets []*appsv1.DaemonSet) (found Installed, err error) {
	for _, ds := range daemonSets {
		spec, name := &ds.Spec.Template.Spec, ds.Namespace+"/"+ds.Name
		runs := func(names ...string) int {
			return slices.IndexFunc(spec.Containers, func(c corev1.Container) bool { return slices.Contains(names, c.Name) })
		}
		flannel, calico := runs("kube-flannel", "flannel"), runs("calico-node")
		switch {
		case runs("cilium-agent") >= 0:
			return found, fmt.Errorf("%s is Cilium, which sends to each Node's InternalIP, and that of a control-plane host is not on the overlay: %s", name, otherwise)
		case flannel >= 0 && calico < 0:
			found = Installed{CNI: api.Flannel, DaemonSet: ds, container: flannel}
		case calico >= 0 && flannel < 0:
			found = Installed{CNI: api.Calico, DaemonSet: ds, container: calico}
		case configuresCNI(spec) && !slices.ContainsFunc(chained, func(plugin string) bool { return strings.Contains(ds.Name, plugin) }):
			return found, fmt.Errorf("%s is a pod network that is not known to work over the overlay: %s", name, otherwise)
		}
	}
	return found, nil
}

const otherwise = "remove it and its file in /etc/cni/net.d to use Drover's own pod network, or use Flannel or Calico"

func configuresCNI(spec *corev1.PodSpec) bool {
	return slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool {
		return v.HostPath != nil && path.Clean(v.HostPath.Path) == "/etc/cni/net.d"
	})
}

// Check returns why the network does not work over the overlay as it is set up, with the remedy.
func (i Installed) Check(ctx context.Context, c kubernetes.Interface) error {
	switch i.CNI {
	case api.Flannel:
		return i.checkFlannel(ctx, c)
	case api.Calico:
		return i.checkCalico(ctx, c)
	}
	return nil
}

func (i Installed) daemon() *corev1.Container {
	return &i.DaemonSet.Spec.Template.Spec.Containers[i.container]
}
