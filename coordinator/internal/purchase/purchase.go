// Package purchase commits the intent to buy machines. Every purchase goes through it, and it checks the limits against
// the latest records, so a stale plan is refused before it costs money.
package purchase

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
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
	machines []*api.Machine
}

// NewBuyer reads what is in use.
func NewBuyer(tx *store.Tx, now time.Time) *Buyer {
	return &Buyer{tx: tx, now: now, usage: records.UsageOf(tx.State), admitter: records.NewAdmitter(tx), machines: records.Running(tx.State)}
}

// Buy writes a new machine's record. The lifecycle controller then makes its server.
func (b *Buyer) Buy(order Order) (*api.Machine, error) {
	fleet := records.Fleets.Get(b.tx.State, order.Fleet)
	if fleet == nil || fleet.Deleting() {
		return nil, fmt.Errorf("the Fleet %s has been deleted", order.Fleet)
	}
	if fleet.Ended(b.now) {
		return nil, fmt.Errorf("the Fleet %s has ended: extend spec.end.date", order.Fleet)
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
	if fleet.Spec.Allows(api.Spot) && order.Offer.CapacityType == api.OnDemand {
		m.Supplement = !mixOf(fleet, b.machines, order.Replaces).wantsOnDemand() && !slices.ContainsFunc(order.Pods, wishesOnDemand)
	}
	for m.Name == "" || records.Machines.Get(b.tx.State, m.Name) != nil {
		m.Name = api.MachineName(fmt.Sprintf("%s-%s", order.Fleet, records.RandomID(5)))
	}
	m.Enter(api.Provisioning, b.now)
	if err := b.admitter.Admit(m); err != nil {
		return nil, err
	}
	b.usage.Add(order.Fleet, &order.Offer)
	b.machines = append(b.machines, m)
	return m, nil
}

// Choose returns the offer for one more machine of a pool, with no pods in mind: the cheapest that the Fleet's spot
// policy and limits allow. The replaced machines do not count in the mix.
func (b *Buyer) Choose(pool planner.Pool, replaced ...api.MachineName) (api.Offer, error) {
	fleet := records.Fleets.Get(b.tx.State, pool.Fleet)
	if fleet == nil {
		return api.Offer{}, fmt.Errorf("the Fleet %s has been deleted", pool.Fleet)
	}
	held, limits := mixOf(fleet, b.machines, replaced), records.SettingsOf(b.tx.State).Limits
	lack := "none of its offers is in stock"
	for _, capacityType := range held.preferences() {
		var open []*api.Offer
		for i := range pool.Offers {
			o := &pool.Offers[i]
			if o.SoldOut || o.CapacityType != capacityType {
				continue
			}
			if limit := fleet.Spec.Limits.Exceeded(b.usage.ByFleet[pool.Fleet].With(o)); limit != "" {
				lack = "it is at its " + limit
			} else if limit := limits.Exceeded(b.usage.Total.With(o)); limit != "" {
				lack = "the cluster is at its " + limit
			} else {
				open = append(open, o)
			}
		}
		if len(open) > 0 {
			return *held.rank(open)[0], nil
		}
	}
	if fleet.Spec.Allows(api.Spot) && !fleet.Spec.Spot.FallsBack() {
		lack += ", and spec.spot.fallback is off"
	}
	return api.Offer{}, fmt.Errorf("the Fleet %s can buy nothing: %s", pool.Fleet, lack)
}
