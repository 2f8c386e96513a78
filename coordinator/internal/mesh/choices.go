package mesh

import (
	"context"
	"net/http"
	"net/netip"
	"time"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

// keyLife is how long a machine keeps a WireGuard key.
const keyLife = 90 * 24 * time.Hour

const choicesTable store.Table[api.MachineID, choices] = "overlay"

// choices are what has been decided about a machine's place on the overlay since it enrolled.
type choices struct {
	ID       api.MachineID  `json:"id"`
	Endpoint netip.AddrPort `json:"endpoint,omitzero"`
	// KeyExpires is zero for the key that the machine enrolled with.
	KeyExpires time.Time `json:"keyExpires,omitzero"`
}

// KeyExpires returns when a machine should replace its WireGuard key.
func KeyExpires(s *store.State, m *api.Machine) time.Time {
	if c := choicesTable.Get(s, m.ID); c != nil && !c.KeyExpires.IsZero() {
		return c.KeyExpires
	}
	return m.Enrolment.At.Add(keyLife)
}

// choose edits a machine's choices, and drops those of machines that are gone.
func (m *Mesh) choose(ctx context.Context, name api.MachineName, edit func(*store.Tx, *api.Machine, *choices) error) error {
	return m.store.Update(ctx, func(tx *store.Tx) error {
		machine := records.Machines.Get(tx.State, name)
		if !(member{Machine: machine}).onOverlay() {
			return notOnOverlay(name)
		}
		living := map[api.MachineID]bool{}
		for _, other := range records.Living(tx.State) {
			living[other.ID] = true
		}
		c := choices{ID: machine.ID}
		for _, stored := range choicesTable.All(tx.State) {
			if stored.ID == c.ID {
				c = *stored
			} else if !living[stored.ID] {
				choicesTable.Delete(tx, stored.ID)
			}
		}
		err := edit(tx, machine, &c)
		choicesTable.Put(tx, c.ID, &c)
		return err
	})
}

// SetEndpoint tells every peer where a machine takes packets from anywhere. With "" they find out by themselves.
func (m *Mesh) SetEndpoint(ctx context.Context, name api.MachineName, text string) error {
	return m.choose(ctx, name, func(tx *store.Tx, _ *api.Machine, c *choices) error {
		endpoint, err := netip.ParseAddrPort(text)
		c.Endpoint = netip.AddrPortFrom(endpoint.Addr().Unmap().WithZone(""), endpoint.Port())
		if a := c.Endpoint.Addr(); text != "" && (err != nil || endpoint.Port() == 0 || !a.IsGlobalUnicast() || records.ClusterOf(tx.State).Network.Holds(a)) {
			return api.Invalid("endpoint", "%q is not an endpoint: give an address outside the cluster's ranges and a UDP port, such as 203.0.113.7:51830", text)
		}
		return nil
	})
}

// ExpireKey has a machine replace its WireGuard key now.
func (m *Mesh) ExpireKey(ctx context.Context, name api.MachineName) error {
	return m.choose(ctx, name, func(_ *store.Tx, _ *api.Machine, c *choices) error {
		c.KeyExpires = time.Now()
		return nil
	})
}

// RotateKey takes a machine's next key, if one is due: an agent cannot make every peer work whenever it likes.
func (m *Mesh) RotateKey(ctx context.Context, caller *api.Machine, key api.WireGuardKey) error {
	if !key.WellFormed() {
		return api.Invalid("key", "not a WireGuard public key")
	}
	return m.choose(ctx, caller.Name, func(tx *store.Tx, machine *api.Machine, c *choices) error {
		if machine.Enrolment.WireGuardKey == key {
			return nil
		}
		if machine.ID != caller.ID || time.Now().Before(KeyExpires(tx.State, machine)) {
			return api.Errorf(http.StatusForbidden, "the WireGuard key of %s is not due: run `drover network rotate-key %[1]s` first", caller.Name)
		}
		for _, other := range records.Living(tx.State) {
			if other.Enrolment.WireGuardKey == key {
				return api.Errorf(http.StatusForbidden, "another machine has this WireGuard key")
			}
		}
		c.KeyExpires = time.Now().Add(keyLife)
		records.EditMachine(tx, machine, func(m *api.Machine) { m.Enrolment.WireGuardKey = key })
		return nil
	})
}
