package enrol

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/pkg/api"
)

// adoptable checks that a host is the Node that it says, and returns its API server's and kubelet's addresses.
func (d *Desk) adoptable(ctx context.Context, name api.MachineName, own []netip.Addr) ([]netip.AddrPort, error) {
	node, err := d.View.Client.CoreV1().Nodes().Get(ctx, string(name), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, api.Invalid("name", "the cluster has no Node %s to adopt: pass --name as `kubectl get nodes` shows it", name)
	}
	if err != nil {
		return nil, fmt.Errorf("look up Node %s: %w", name, err)
	}
	var services []netip.AddrPort
	add := func(address string, port int32) {
		if ip, err := netip.ParseAddr(address); err == nil && ip.Is4() && slices.Contains(own, ip) {
			services = append(services, netip.AddrPortFrom(ip, uint16(port))) //nolint:gosec // the API validates ports
		}
	}
	for _, address := range node.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			add(address.Address, node.Status.DaemonEndpoints.KubeletEndpoint.Port)
		}
	}
	if len(services) == 0 {
		return nil, api.Invalid("name", "this host has none of the addresses of Node %s: run the command on that node, or pass the right --name", name)
	}
	slice, err := d.View.Client.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("look up the API server's addresses: %w", err)
	}
	for _, e := range slice.Endpoints {
		for _, port := range slice.Ports {
			add(e.Addresses[0], *port.Port)
		}
	}
	return services, nil
}
