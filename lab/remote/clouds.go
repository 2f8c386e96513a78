package remote

import (
	"net/netip"
	"time"

	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/api"
)

// UsualNotice is what AWS gives, and the most that GCP does.
const UsualNotice = 2 * time.Minute

// Reclamation takes a spot server back.
type Reclamation struct {
	Name string `json:"name"`
	// Notice is UsualNotice if it is 0.
	Notice time.Duration `json:"notice"`
}

// Balancing serves a cloud's load balancer, which sends connections to one port of its targets.
type Balancing struct {
	Cloud api.Provider `json:"cloud"`
	Port  uint16       `json:"port"`
}

// More commands for a lab's clouds.
const (
	Snapshots Command[None, []emulator.Snapshot] = "snapshots"
	Reclaim   Command[Reclamation, None]         = "reclaim"
	// Balance returns the address on 127.0.0.1.
	Balance Command[Balancing, netip.AddrPort] = "balance"
)
