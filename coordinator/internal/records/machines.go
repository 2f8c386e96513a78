package records

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

// Living returns the machines that are not gone, by name.
func Living(s *store.State) []*api.Machine {
	return slices.DeleteFunc(Machines.All(s), func(m *api.Machine) bool { return m.Phase.Gone() })
}

// Running returns the machines that are neither gone nor suspended, by name.
func Running(s *store.State) []*api.Machine {
	return slices.DeleteFunc(Machines.All(s), func(m *api.Machine) bool { return !m.Phase.Running() })
}

// FindMachine returns a machine, or the refusal for a name that none has.
func FindMachine(s *store.State, name api.MachineName) (*api.Machine, error) {
	if m := Machines.Get(s, name); m != nil {
		return m, nil
	}
	return nil, api.Errorf(http.StatusNotFound, "there is no machine %q: see `drover machines list`", name)
}

// EditMachine changes a machine, unless its name has since passed to another.
func EditMachine(tx *store.Tx, m *api.Machine, edit func(*api.Machine)) {
	Machines.Edit(tx, m.Name, func(stored *api.Machine) {
		if stored.ID == m.ID {
			edit(stored)
		}
	})
}

// Usage is what counts against the limits.
type Usage struct {
	Total   api.Usage
	ByFleet map[api.FleetName]api.Usage
}

// UsageOf counts every bought machine that is neither gone nor suspended.
func UsageOf(s *store.State) *Usage {
	u := &Usage{ByFleet: map[api.FleetName]api.Usage{}}
	for _, m := range Running(s) {
		if !m.SelfManaged() {
			u.Add(m.Fleet, &m.Offer)
		}
	}
	return u
}

// Add counts one more machine.
func (u *Usage) Add(fleet api.FleetName, o *api.Offer) {
	u.Total, u.ByFleet[fleet] = u.Total.With(o), u.ByFleet[fleet].With(o)
}

// Exceeded names the limit that one more machine would break, or returns "".
func (u *Usage) Exceeded(s *store.State, fleet *api.Fleet, o *api.Offer) string {
	if limit := fleet.Spec.Limits.Exceeded(u.ByFleet[fleet.Metadata.Name].With(o)); limit != "" {
		return fmt.Sprintf("Fleet %s is at its %s", fleet.Metadata.Name, limit)
	}
	if limit := SettingsOf(s).Limits.Exceeded(u.Total.With(o)); limit != "" {
		return "the cluster is at its " + limit
	}
	return ""
}

// KubernetesVersion returns the kubelet version of a Fleet's new machines, or with no Fleet that of self-managed ones.
func KubernetesVersion(s *store.State, fleet *api.Fleet) string {
	if fleet != nil && fleet.Spec.KubernetesVersion != "" {
		return fleet.Spec.KubernetesVersion
	}
	return ClusterOf(s).Software[agentapi.ComponentKubelet]
}

// RandomID returns so many lower-case letters and digits, up to 26.
func RandomID(length int) string { return strings.ToLower(rand.Text()[:length]) }

// Admitter gives new machines their ID and overlay address, within one transaction.
type Admitter struct {
	tx      *store.Tx
	overlay netip.Prefix
	taken   map[netip.Addr]bool
	last    netip.Addr
}

// NewAdmitter reads which addresses are in use.
func NewAdmitter(tx *store.Tx) *Admitter {
	overlay := ClusterOf(tx.State).Network.Overlay
	a := &Admitter{tx: tx, overlay: overlay, taken: map[netip.Addr]bool{}, last: overlay.Addr()}
	for _, m := range Living(tx.State) {
		a.taken[m.OverlayIP] = true
	}
	for _, address := range StrayAddresses(tx.State) {
		a.taken[address] = true
	}
	return a
}

// Admit completes a new machine and writes it.
func (a *Admitter) Admit(m *api.Machine) error {
	for a.last = a.last.Next(); a.taken[a.last]; {
		a.last = a.last.Next()
	}
	if !a.overlay.Contains(a.last.Next()) {
		return fmt.Errorf("the overlay range %s has no free address: delete a machine first", a.overlay)
	}
	m.ID, m.OverlayIP = api.MachineID(RandomID(20)), a.last
	if m.Role == api.Worker {
		m.KubernetesVersion = KubernetesVersion(a.tx.State, Fleets.Get(a.tx.State, m.Fleet))
		// The goal of a halted update is known to fail. That of a halted rollback is still the operator's choice.
		if u := Updates.Get(a.tx.State, m.Fleet); u != nil && u.State == api.UpdateHalted && !u.RollingBack {
			m.KubernetesVersion = u.From.KubernetesVersion
			u.From.ApplyTo(&m.Template)
		}
	}
	Machines.Put(a.tx, m.Name, m)
	return nil
}
