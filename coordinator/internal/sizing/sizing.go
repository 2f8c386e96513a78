// Package sizing holds each Fleet at its fixed count or within its minimum and maximum, keeps its headroom free, and
// runs its schedule rules.
//
// These are the operator's orders, so neither a pause nor the disruption budget holds back a change of size.
// PodDisruptionBudgets, protected pods and local volumes do.
package sizing

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"drover.dev/drover/coordinator/internal/capacity"
	"drover.dev/drover/coordinator/internal/disruption"
	"drover.dev/drover/coordinator/internal/lifecycle"
	"drover.dev/drover/coordinator/internal/pool"
	"drover.dev/drover/coordinator/internal/purchase"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/repack"
	"drover.dev/drover/pkg/wake"
)

// afterFailedDrain is how long a machine whose drain was called off is passed over.
const afterFailedDrain = 10 * time.Minute

// mostOrdered bounds the machines that wait for their create call, because their time to join runs meanwhile.
const mostOrdered = 250

// Controller runs on the leader.
type Controller struct {
	Store  *store.Store
	Survey *capacity.Survey
	Guard  *disruption.Guard

	sizeNotes, headroomNotes atomic.Pointer[notes]
}

// notes say why Fleets are not as they should be.
type notes map[api.FleetName]string

// Notes says why a Fleet lacks machines or headroom, or has too many.
func (c *Controller) Notes(fleet api.FleetName) (all []string) {
	for _, n := range []*notes{c.sizeNotes.Load(), c.headroomNotes.Load()} {
		if n != nil && (*n)[fleet] != "" {
			all = append(all, (*n)[fleet])
		}
	}
	return all
}

// Run keeps the sizes until ctx ends.
func (c *Controller) Run(ctx context.Context) {
	wake.Loop(ctx, 5*time.Second, func(ctx context.Context) {
		now, found := time.Now(), notes{}
		err := c.Store.Update(ctx, func(tx *store.Tx) error {
			for _, f := range records.Fleets.All(tx.State) {
				pool.RunRules(tx, f, now)
				if !f.Deleting() && !f.Ended(now) && c.Survey.View.Trouble() == nil {
					found[f.Metadata.Name] = c.resize(tx, f, now)
				}
			}
			return nil
		})
		if c.sizeNotes.Store(&found); err != nil && ctx.Err() == nil {
			slog.Error("cannot record a change of size", "error", err)
		}
	}, &c.Store.Changed, &c.Survey.Market.Changed)
}

// resize returns why it could not finish.
func (c *Controller) resize(tx *store.Tx, f *api.Fleet, now time.Time) string {
	bounds := pool.BoundsOf(tx.State, f)
	if bounds.Min == 0 && !f.Spec.Size.Fixed() && f.Spec.Size.Max == nil {
		return ""
	}
	members := pool.Members(tx.State, f.Metadata.Name)
	if len(members) < bounds.Min {
		return c.grow(tx, f, members, bounds.Min, now)
	}
	// Resuming is the operator's own wish, and a machine that is suspended costs next to nothing.
	serving := slices.DeleteFunc(members, func(m *api.Machine) bool { return m.Phase == api.Suspended || m.Phase.Leaving() })
	if len(serving) > bounds.Max {
		return c.shrink(tx, f, serving, bounds.Max, now)
	}
	return ""
}

func (c *Controller) grow(tx *store.Tx, f *api.Fleet, members []*api.Machine, wanted int, now time.Time) string {
	offered, open := c.Survey.Pool(tx.State, f, now)
	if !open || !c.Survey.Market.Loaded(tx.State) {
		return ""
	}
	arch := pool.UsualArch(offered.Offers)
	offered.Offers = slices.DeleteFunc(offered.Offers, func(o api.Offer) bool { return o.Arch != arch })
	inZone, more := map[api.Zone]int{}, mostOrdered
	for _, m := range members {
		if inZone[m.Zone]++; m.Phase == api.Provisioning {
			more--
		}
	}
	buyer := purchase.NewBuyer(tx, now)
	for have := len(members); have < min(wanted, len(members)+more); have++ {
		offer, err := buyer.Choose(offered)
		if err == nil {
			offer = inEmptiestZone(offer, offered.Offers, inZone)
			_, err = buyer.Buy(purchase.Order{Fleet: f.Metadata.Name, Offer: offer, Reason: fmt.Sprintf("to reach the Fleet's size of %d", wanted)})
		}
		if err != nil {
			return fmt.Sprintf("it has %d of the %d machines that it should, because %v", have, wanted, err)
		}
		inZone[offer.Zone]++
	}
	return ""
}

// inEmptiestZone spreads a Fleet over its zones, where that costs nothing. Spot has a spreading of its own.
func inEmptiestZone(best api.Offer, offers []api.Offer, inZone map[api.Zone]int) api.Offer {
	for _, o := range offers {
		alike := o.InstanceType == best.InstanceType && o.CapacityType == api.OnDemand && best.CapacityType == api.OnDemand
		if alike && !o.SoldOut && o.HourlyCost <= best.HourlyCost && inZone[o.Zone] < inZone[best.Zone] {
			best = o
		}
	}
	return best
}

// shrink removes supplements first, then machines that are still starting, then those with the fewest pods.
func (c *Controller) shrink(tx *store.Tx, f *api.Fleet, serving []*api.Machine, wanted int, now time.Time) string {
	rank, onDemand := map[*api.Machine]int{}, 0
	for _, m := range serving {
		if rank[m] = len(repack.Moving(c.Survey.View.PodsOn(m.Name))); m.Supplement {
			rank[m] -= 2 * api.MaxPods
		}
		if m.Phase.Starting() {
			rank[m]--
		}
		if m.CapacityType == api.OnDemand {
			onDemand++
		}
	}
	slices.SortStableFunc(serving, func(a, b *api.Machine) int { return cmp.Or(cmp.Compare(rank[a], rank[b]), pool.FirstToGo(a, b)) })
	have, obstacle := len(serving), "the others are part of something else"
	for _, m := range serving {
		busy := !m.Settled() && (!m.Phase.Starting() || len(m.Replaces) > 0 || m.Suspension != nil)
		if have == wanted || busy || m.CapacityType == api.OnDemand && onDemand <= f.Spec.Spot.OnDemandOf(wanted) {
			continue
		}
		why := c.Guard.WhyNotDelete(m.Name)
		if why == "" && m.CalledOff != nil && now.Sub(m.CalledOff.At) < afterFailedDrain {
			why = "its drain was called off: " + m.CalledOff.Reason
		}
		if why != "" {
			obstacle = fmt.Sprintf("%s cannot go: %s", m.Name, why)
			continue
		}
		records.EditMachine(tx, m, func(m *api.Machine) {
			lifecycle.Remove(m, api.Removal{Reason: fmt.Sprintf("the Fleet's size is %d", wanted), Voluntary: true}, now)
		})
		if have--; m.CapacityType == api.OnDemand {
			onDemand--
		}
	}
	if have > wanted {
		return fmt.Sprintf("it has %d machines instead of %d, and %s", have, wanted, obstacle)
	}
	return ""
}
