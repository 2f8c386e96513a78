package ingress

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// SettleTime is how long a load balancer gets to act on a removal that its API has accepted.
const SettleTime = 5 * time.Second

// forcedStay lets a machine leave, and that settle, within the half minute that a forced drain waits for it.
const forcedStay = 20 * time.Second

func serving(m *api.Machine) bool {
	return m.Phase == api.Ready && !m.Held && m.Notice == nil && m.Server.ID != ""
}

// wanted returns the load balancers that a machine belongs behind.
func wanted(s *store.State, m *api.Machine) []string {
	fleet := records.Fleets.Get(s, m.Fleet)
	if fleet == nil {
		return nil
	}
	mayStay := m.Phase == api.Draining && !m.Removal.Evicting && m.Notice == nil && len(m.Balancers) > 0 &&
		(m.Removal.Voluntary || time.Since(m.Removal.At) < forcedStay)
	if serving(m) || mayStay && onlyWarming(s, fleet) {
		return fleet.Spec.Ingress.LoadBalancers
	}
	return nil
}

// onlyWarming reports whether the Fleet's traffic would be left to machines that its load balancers may not trust yet.
func onlyWarming(s *store.State, fleet *api.Fleet) (warming bool) {
	for _, m := range records.Running(s) {
		if m.Fleet != fleet.Metadata.Name || !serving(m) {
			continue
		}
		if warming = time.Since(m.Since()) < fleet.Spec.Ingress.WarmUpTime(); !warming {
			break
		}
	}
	return warming
}

func (c *Controller) balancerTasks(s *store.State) map[subject]task {
	tasks := map[subject]task{}
	for _, m := range records.Living(s) {
		if want := wanted(s, m); len(want)+len(m.Balancers) > 0 {
			tasks[subject("the load balancers of machine "+m.Name)] = task{
				fleet: m.Fleet, goal: fmt.Sprint(m.ID, m.Server.ID, want, m.Since()), run: func(ctx context.Context) error { return c.balance(ctx, m, want) },
			}
		}
	}
	return tasks
}

// balance records a load balancer before the machine joins it, and forgets it only once the machine has left. A drain
// waits for the record to be empty.
func (c *Controller) balance(ctx context.Context, m *api.Machine, want []string) error {
	driver, err := c.Accounts.Driver(m.Account)
	if err != nil {
		return err
	}
	var leaving []string
	current := false
	if err := c.Store.Update(ctx, func(tx *store.Tx) error {
		latest := records.Machines.Get(tx.State, m.Name)
		// A drain that has begun meanwhile may have found the record empty, and be evicting already.
		if current = latest != nil && latest.ID == m.ID && slices.Equal(wanted(tx.State, latest), want); !current {
			return nil
		}
		leaving = without(latest.Balancers, want)
		if joining := without(want, latest.Balancers); len(joining) > 0 {
			records.EditMachine(tx, m, func(m *api.Machine) { m.Balancers = append(m.Balancers, joining...) })
		}
		return nil
	}); err != nil {
		return err
	}
	if !current {
		return errors.New("the machine has changed meanwhile")
	}
	for _, name := range want {
		err = errors.Join(err, driver.Attach(ctx, cloud.ServerOf(m), name))
	}
	if len(leaving) > 0 {
		err = errors.Join(err, c.leave(ctx, driver, m, leaving))
	}
	return err
}

func (c *Controller) leave(ctx context.Context, driver cloud.Driver, m *api.Machine, balancers []string) error {
	// A server that is gone has left by itself.
	if m.Server.ID != "" {
		for _, name := range balancers {
			if err := driver.Detach(ctx, cloud.ServerOf(m), name); err != nil {
				return err
			}
		}
		wake.Sleep(ctx, SettleTime)
	}
	return c.Store.Update(ctx, func(tx *store.Tx) error {
		records.EditMachine(tx, m, func(m *api.Machine) { m.Balancers = without(m.Balancers, balancers) })
		return nil
	})
}

func without(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(others, name) })
}
