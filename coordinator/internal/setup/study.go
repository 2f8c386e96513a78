package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"

	"drover.dev/drover/coordinator/internal/artifacts"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

// kubeadmConfig is the part of kubeadm's ClusterConfiguration that matters here.
type kubeadmConfig struct {
	ImageRepository string `json:"imageRepository"`
	Networking      struct {
		PodSubnet     string `json:"podSubnet"`
		ServiceSubnet string `json:"serviceSubnet"`
		DNSDomain     string `json:"dnsDomain"`
	} `json:"networking"`
}

// configValue returns one value of a ConfigMap, or "" if there is none.
func configValue(ctx context.Context, c kubernetes.Interface, namespace, name, key string) (string, error) {
	configMap, err := c.CoreV1().ConfigMaps(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("read %s/%s: %w", namespace, name, err)
	}
	return configMap.Data[key], nil
}

func study(ctx context.Context, c kubernetes.Interface, o Options) (*records.Cluster, error) {
	info, err := c.Discovery().ServerVersion()
	if err != nil {
		return nil, fmt.Errorf("cannot reach the cluster: %w", err)
	}
	cluster := &records.Cluster{ID: api.ClusterID(records.RandomID(10))}
	if cluster.Software, err = software(info.GitVersion, o.Software); err != nil {
		return nil, err
	}
	text, err := configValue(ctx, c, metav1.NamespaceSystem, "kubeadm-config", "ClusterConfiguration")
	if err != nil {
		return nil, err
	}
	var kubeadm kubeadmConfig
	if err := yaml.Unmarshal([]byte(text), &kubeadm); err != nil {
		return nil, fmt.Errorf("read kubeadm-config: %w", err)
	}
	cluster.SandboxImage = cmp.Or(o.SandboxImage, cmp.Or(kubeadm.ImageRepository, "registry.k8s.io")+"/pause:3.10.1")
	if cluster.Network, err = network(ctx, c, o, kubeadm); err != nil {
		return nil, err
	}
	ca, err := configValue(ctx, c, metav1.NamespaceSystem, "kube-root-ca.crt", "ca.crt")
	if err != nil || ca == "" {
		return nil, cmp.Or(err, errors.New("the cluster publishes no kube-root-ca.crt: check that kube-controller-manager runs"))
	}
	cluster.ClusterCA = []byte(ca)
	if cluster.APIServer = o.APIServer; o.APIServer == "" {
		cluster.APIServer, err = publishedAPIServer(ctx, c)
	}
	return cluster, err
}

var oldestKubernetes = version.MajorMinor(1, 30)

func software(serverVersion string, overrides map[string]string) (map[agentapi.Component]string, error) {
	server, err := version.ParseGeneric(serverVersion)
	if err != nil {
		return nil, err
	}
	if server.LessThan(oldestKubernetes) {
		return nil, fmt.Errorf("the cluster runs Kubernetes %s, which lacks admission policies: upgrade it to %s or later", server, oldestKubernetes)
	}
	versions := artifacts.DefaultVersions()
	versions[agentapi.ComponentKubelet] = server.String()
	for name, wanted := range overrides {
		parsed, err := version.ParseSemantic(wanted)
		if err != nil || versions[agentapi.Component(name)] == "" {
			return nil, fmt.Errorf("--software %s=%s: name kubelet, containerd, runc or cni-plugins, and a version such as 1.2.3", name, wanted)
		}
		versions[agentapi.Component(name)] = parsed.String()
	}
	return versions, nil
}

func publishedAPIServer(ctx context.Context, c kubernetes.Interface) (string, error) {
	text, err := configValue(ctx, c, metav1.NamespacePublic, "cluster-info", "kubeconfig")
	if err != nil {
		return "", err
	}
	if published, err := clientcmd.Load([]byte(text)); err == nil {
		for _, cluster := range published.Clusters {
			return cluster.Server, nil
		}
	}
	return "", errors.New("the cluster does not publish its address in kube-public/cluster-info: pass --api-server")
}

// firstIPv4 picks the IPv4 range from a dual-stack list.
func firstIPv4(ranges ...string) netip.Prefix {
	for _, text := range ranges {
		if prefix, err := netip.ParsePrefix(strings.TrimSpace(text)); err == nil && prefix.Addr().Is4() {
			return prefix.Masked()
		}
	}
	return netip.Prefix{}
}

func network(ctx context.Context, c kubernetes.Interface, o Options, kubeadm kubeadmConfig) (api.Network, error) {
	n := api.Network{
		Overlay: o.Overlay.Masked(), WireGuardPort: o.WireGuardPort, NodeBits: 24, Domain: cmp.Or(kubeadm.Networking.DNSDomain, "cluster.local"),
		Pods:     cmp.Or(o.Pods.Masked(), firstIPv4(strings.Split(kubeadm.Networking.PodSubnet, ",")...)),
		Services: cmp.Or(o.Services.Masked(), firstIPv4(strings.Split(kubeadm.Networking.ServiceSubnet, ",")...)),
	}
	installed, _, err := installedCNI(ctx, c)
	if err != nil {
		return n, err
	}
	n.CNI = installed.CNI
	nodes, err := c.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return n, fmt.Errorf("list the nodes: %w", err)
	}
	var hosts []netip.Addr
	for _, node := range nodes.Items {
		cidr := firstIPv4(node.Spec.PodCIDRs...)
		if !cidr.IsValid() {
			return n, fmt.Errorf("node %s has no pod CIDR: run kube-controller-manager with --allocate-node-cidrs and --cluster-cidr, as `kubeadm init --pod-network-cidr` does", node.Name)
		}
		n.NodeBits = cidr.Bits()
		for _, address := range node.Status.Addresses {
			if ip, err := netip.ParseAddr(address.Address); err == nil {
				hosts = append(hosts, ip)
			}
		}
	}
	if err := checkRanges(n, hosts); err != nil {
		return n, err
	}
	n.DNS, err = dnsAddress(ctx, c, n.Services)
	return n, err
}

func checkRanges(n api.Network, hosts []netip.Addr) error {
	switch {
	case !n.Pods.IsValid() || !n.Services.IsValid():
		return errors.New("the cluster does not publish its address ranges in kubeadm-config: pass --pod-cidr and --service-cidr")
	case !n.Overlay.Addr().Is4() || n.Overlay.Bits() > 24 || n.Overlay.Overlaps(api.SharedSpace):
		return fmt.Errorf("--overlay-cidr %s cannot be used: choose a private IPv4 range of /24 or larger, outside %s", n.Overlay, api.SharedSpace)
	case n.Overlay.Overlaps(n.Pods) || n.Overlay.Overlaps(n.Services):
		return fmt.Errorf("the overlay range %s overlaps the pod range %s or the Service range %s: pass an unused --overlay-cidr", n.Overlay, n.Pods, n.Services)
	case n.Pods.Overlaps(n.Services):
		return fmt.Errorf("the pod range %s overlaps the Service range %s: set the cluster up with separate ones", n.Pods, n.Services)
	case n.Pods.Bits() > n.NodeBits:
		return fmt.Errorf("the pod range %s is smaller than one node's /%d: pass the cluster's whole range as --pod-cidr", n.Pods, n.NodeBits)
	}
	for _, host := range hosts {
		if n.Overlay.Contains(host) {
			return fmt.Errorf("the overlay range %s holds the node address %s: pass an unused --overlay-cidr", n.Overlay, host)
		}
		if n.Pods.Contains(host) || n.Services.Contains(host) {
			return fmt.Errorf("the node address %s lies in the pod range %s or the Service range %s: set the cluster up with ranges that no host uses", host, n.Pods, n.Services)
		}
	}
	return nil
}

func dnsAddress(ctx context.Context, c kubernetes.Interface, services netip.Prefix) (netip.Addr, error) {
	service, err := c.CoreV1().Services(metav1.NamespaceSystem).Get(ctx, "kube-dns", metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return netip.Addr{}, fmt.Errorf("look up the cluster's DNS: %w", err)
	}
	if err == nil && service.Spec.ClusterIP != corev1.ClusterIPNone {
		return netip.ParseAddr(service.Spec.ClusterIP)
	}
	// By convention, DNS will get the tenth address.
	address := services.Addr()
	for range 10 {
		address = address.Next()
	}
	return address, nil
}
