package records

import (
	"net/netip"
	"time"

	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

const (
	// Strays holds the machines that have called a restored coordinator which has no record of them.
	Strays store.Table[api.MachineID, Stray] = "strays"

	restorations store.Table[string, time.Time] = "restored"
)

// Stray is what a machine's certificate says of it.
type Stray struct {
	Machine api.Machine `json:"machine"`
	// Settled is set once an operator has adopted or deleted it.
	Settled bool `json:"settled,omitempty"`
}

// StrayAddresses returns the overlay addresses that machines without a record are using.
func StrayAddresses(s *store.State) (addresses []netip.Addr) {
	for _, stray := range Strays.All(s) {
		if !stray.Settled {
			addresses = append(addresses, stray.Machine.OverlayIP)
		}
	}
	return addresses
}

// MarkRestored notes that the records may lack anything that was made up to now.
func MarkRestored(tx *store.Tx, now time.Time) { restorations.Put(tx, only, &now) }

// MayBeUnrecorded reports whether something that was made at a time may be missing because of a restore. The margin is
// for the clocks of clouds, and for calls that were under way.
func MayBeUnrecorded(s *store.State, made time.Time) bool {
	restored := restorations.Get(s, only)
	return restored != nil && made.Before(restored.Add(10*time.Minute))
}
