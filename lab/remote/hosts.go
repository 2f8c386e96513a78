package remote

import "net/netip"

// HostRequest asks for a server that belongs to no cloud.
type HostRequest struct {
	Name string `json:"name"`
	HostNetwork
	// UserData replaces the lab's own, which makes the SSH user.
	UserData string `json:"userData"`
	// CopyOf names a machine from a copy of whose disk the host boots.
	CopyOf string `json:"copyOf"`
}

// SSHHost is how to log in to a host. The user has sudo without a password.
type SSHHost struct {
	Host string `json:"host"`
	Port uint16 `json:"port"`
	User string `json:"user"`
	// Key is the private key's file.
	Key string `json:"key"`
	// Address is where the lab's other machines see the host.
	Address netip.Addr `json:"address"`
}

// The commands for hosts.
const (
	// StartHost returns once cloud-init has finished.
	StartHost Command[HostRequest, SSHHost] = "host"
	// RemoveHost destroys a host and its disk.
	RemoveHost Command[string, None] = "remove-host"
	// Reboot pulls a real machine's plug, and powers it on again.
	Reboot Command[string, None] = "reboot"
)
