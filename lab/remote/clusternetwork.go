package remote

// ClusterNetwork says how a lab with real machines is networked before Drover is installed.
type ClusterNetwork struct {
	// PrivateControlPlane makes the control plane know only a private address, as on AWS.
	PrivateControlPlane bool `json:"privateControlPlane"`
	// Flannel installs Flannel as the cluster's CNI.
	Flannel bool `json:"flannel"`
}
