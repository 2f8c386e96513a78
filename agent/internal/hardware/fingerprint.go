package hardware

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
)

// Fingerprint tells a host from another that boots a copy of its disk.
type Fingerprint struct {
	// UUID is the firmware's, which every hypervisor makes anew for a clone.
	UUID string   `json:"uuid,omitempty"`
	MACs []string `json:"macs,omitempty"`
}

// TakeFingerprint reads this host's. It needs root.
func TakeFingerprint() (Fingerprint, error) {
	uuid, _ := os.ReadFile("/sys/class/dmi/id/product_uuid") // boards without DMI have none
	f := Fingerprint{UUID: strings.ToLower(strings.TrimSpace(string(uuid)))}
	links, err := netlink.LinkList()
	if err != nil {
		return f, fmt.Errorf("list the network interfaces: %w", err)
	}
	uplink, err := Uplink()
	for _, link := range links {
		attrs := link.Attrs()
		mac := attrs.PermHWAddr
		if len(mac) == 0 {
			mac = attrs.HardwareAddr
		}
		// systemd derives a bridge's or bond's address from the disk, and a container's only card is a veth.
		if len(mac) > 0 && (link.Type() == "device" || link.Type() == "veth" && attrs.Index == uplink) {
			f.MACs = append(f.MACs, mac.String())
		}
	}
	return f, err
}

// Differs reports whether two fingerprints are certainly of two hosts. A card that was added or replaced is no proof.
func (f Fingerprint) Differs(other Fingerprint) bool {
	if f.UUID != "" && other.UUID != "" {
		return f.UUID != other.UUID
	}
	return len(f.MACs) > 0 && len(other.MACs) > 0 &&
		!slices.ContainsFunc(f.MACs, func(mac string) bool { return slices.Contains(other.MACs, mac) })
}
