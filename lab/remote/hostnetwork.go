package remote

// HostNetwork says how a host is connected.
type HostNetwork struct {
	// NAT gives the host a private address, and lets no connection in.
	NAT bool `json:"nat"`
}
