// Package purchase commits the intent to buy machines. Every purchase goes through it, and it checks the limits against
// the latest records, so a stale plan is refused before it costs money.
package purchase

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// Order asks for one machine.
type Order struct {
	Fleet  api.FleetName
	Offer  api.Offer
	Reason string
	// Pods are those that the machine is for, if any.
	Pods []*corev1.Pod
	// Replaces names the machines that go once this one is up. They do not count in the Fleet's mix.
	Replaces []api.MachineName
}

// Buyer places orders within one transaction.
type Buyer struct {
	tx       *store.Tx
	now      time.Time
	usage    *records.Usage
	admitter *records.Admitter
}

// NewBuyer reads what is in use.
func NewBuyer(tx *store.Tx, now time.Time) *Buyer {
	return &Buyer{tx: tx, now: now, usage: records.UsageOf(tx.State), admitter: records.NewAdmitter(tx)}
}

// Buy writes a new machine's record. The lifecycle controller then makes its server.
func (b *Buyer) Buy(order Order) (*api.Machine, error) {
	fleet := records.Fleets.Get(b.tx.State, order.Fleet)
	if fleet == nil || fleet.Deleting() {
		return nil, fmt.Errorf("the Fleet %s has been deleted", order.Fleet)
	}
	if limit := fleet.Spec.Limits.Exceeded(b.usage.ByFleet[order.Fleet].With(&order.Offer)); limit != "" {
		return nil, fmt.Errorf("the Fleet %s is at its %s", order.Fleet, limit)
	}
	if limit := records.SettingsOf(b.tx.State).Limits.Exceeded(b.usage.Total.With(&order.Offer)); limit != "" {
		return nil, fmt.Errorf("the cluster is at its %s", limit)
	}
	m := &api.Machine{
		Role: api.Worker, Fleet: order.Fleet, Account: fleet.Spec.Account, Offer: order.Offer, Reason: order.Reason,
		Template: fleet.Spec.Template, JoinBy: b.now.Add(fleet.Spec.JoinTimeout.Std()),
	}
	for m.Name == "" || records.Machines.Get(b.tx.State, m.Name) != nil {
		m.Name = api.MachineName(fmt.Sprintf("%s-%s", order.Fleet, records.RandomID(5)))
	}
	m.Enter(api.Provisioning, b.now)
	if err := b.admitter.Admit(m); err != nil {
		return nil, err
	}
	b.usage.Add(order.Fleet, &order.Offer)
	return m, nil
}

// failurePause keeps a broken Fleet from buying without end: on an hourly-billed cloud each try costs an hour.
var failurePause = wake.Backoff{First: 10 * time.Second, Longest: time.Hour}

// Setback is a run of failed machines in a Fleet.
type Setback struct {
	Failures int
	Last     *api.Machine
}

// Until returns when the Fleet may buy again.
func (s Setback) Until() time.Time {
	if s.Last == nil {
		return time.Time{}
	}
	return s.Last.Removal.At.Add(failurePause.Exact(s.Failures))
}

// Setbacks returns each Fleet's failures since it was last edited, or last brought a machine to Ready. Machines that
// were bought together and failed together count once.
func Setbacks(s *store.State) map[api.FleetName]Setback {
	since := map[api.FleetName]time.Time{}
	for _, f := range records.Fleets.All(s) {
		since[f.Metadata.Name] = f.Metadata.UpdateTimestamp
	}
	machines := records.Machines.All(s)
	for _, m := range machines {
		if ready := m.Reached(api.Ready); ready.After(since[m.Fleet]) {
			since[m.Fleet] = ready
		}
	}
	setbacks := map[api.FleetName]Setback{}
	counted := map[string]bool{}
	for _, m := range machines {
		if m.Removal == nil || !m.Removal.Failed || !m.Removal.At.After(since[m.Fleet]) {
			continue
		}
		setback := setbacks[m.Fleet]
		if round := fmt.Sprint(m.Fleet, m.Stages[0].At.Unix()/10); !counted[round] {
			counted[round] = true
			setback.Failures++
		}
		if setback.Last == nil || m.Removal.At.After(setback.Last.Removal.At) {
			setback.Last = m
		}
		setbacks[m.Fleet] = setback
	}
	return setbacks
}
