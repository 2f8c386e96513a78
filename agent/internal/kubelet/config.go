package kubelet

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

const kubeconfig = `apiVersion: v1
kind: Config
clusters: [{name: cluster, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: kubelet, user: {client-certificate: %[3]q, client-key: %[3]q}}]
contexts: [{name: kubelet, context: {cluster: cluster, user: kubelet}}]
current-context: kubelet
`

// resolvedUpstream lists the real name servers where /etc/resolv.conf has systemd-resolved's stub, which no pod can reach.
const resolvedUpstream = "/run/systemd/resolve/resolv.conf"

func resolvConf() string {
	if _, err := os.Stat(resolvedUpstream); err == nil {
		return resolvedUpstream
	}
	return "/etc/resolv.conf"
}

// configuration is the part of KubeletConfiguration that Drover sets. Upstream's type would write every other field's
// zero value over its default.
type configuration struct {
	APIVersion     string `json:"apiVersion"`
	Kind           string `json:"kind"`
	Address        string `json:"address"`
	Authentication struct {
		X509 struct {
			ClientCAFile string `json:"clientCAFile"`
		} `json:"x509"`
	} `json:"authentication"`
	RuntimeEndpoint     string              `json:"containerRuntimeEndpoint"`
	VolumePluginDir     string              `json:"volumePluginDir"`
	CgroupDriver        string              `json:"cgroupDriver"`
	ClusterDNS          []string            `json:"clusterDNS"`
	ClusterDomain       string              `json:"clusterDomain"`
	ResolvConf          string              `json:"resolvConf"`
	ProviderID          string              `json:"providerID"`
	RegisterWithTaints  []corev1.Taint      `json:"registerWithTaints"`
	RotateCertificates  bool                `json:"rotateCertificates"`
	ServerTLSBootstrap  bool                `json:"serverTLSBootstrap"`
	SerializeImagePulls bool                `json:"serializeImagePulls"`
	MaxPods             int                 `json:"maxPods"`
	KubeReserved        corev1.ResourceList `json:"kubeReserved"`
}

func kubeletConfig(d *agentapi.Desired, caFile, resolvConf string) ([]byte, error) {
	// The kubelet takes its default eviction margin off as well.
	memory := max(d.Kubelet.Reserved.Memory.Value()-api.EvictionMemory.Bytes(), 0)
	c := configuration{
		APIVersion: "kubelet.config.k8s.io/v1beta1", Kind: "KubeletConfiguration", Address: d.OverlayIP.String(), CgroupDriver: "systemd",
		ClusterDNS: []string{d.Network.DNS.String()}, ClusterDomain: d.Network.Domain, ResolvConf: resolvConf,
		ProviderID: d.Kubelet.ProviderID, RegisterWithTaints: d.Kubelet.Taints,
		RuntimeEndpoint: "unix://" + containerdSocket, VolumePluginDir: Root + "/volumeplugins",
		RotateCertificates: true, ServerTLSBootstrap: true, MaxPods: api.MaxPods,
		KubeReserved: corev1.ResourceList{
			corev1.ResourceCPU: d.Kubelet.Reserved.CPU, corev1.ResourceMemory: *resource.NewQuantity(memory, resource.BinarySI),
		},
	}
	c.Authentication.X509.ClientCAFile = caFile
	return json.MarshalIndent(c, "", "  ")
}

// environment holds the flags that have no place in the configuration file. The unit passes each as one word.
func environment(d *agentapi.Desired) []byte {
	var cloud string
	if d.Kubelet.ExternalCloud {
		cloud = "external"
	}
	// These are the only escapes that systemd knows inside double quotes.
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`").Replace
	return fmt.Appendf(nil, "NODE_NAME=\"%s\"\nNODE_IP=\"%s\"\nNODE_LABELS=\"%s\"\nCLOUD_PROVIDER=\"%s\"\n",
		escape(string(d.Name)), d.OverlayIP, escape(labels.Set(d.Kubelet.Labels).String()), cloud)
}
