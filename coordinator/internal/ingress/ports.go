package ingress

import (
	"context"
	"fmt"
	"time"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

// opened holds the Fleets whose firewall may let in more than WireGuard. The others cost no calls.
const opened store.Table[api.FleetName, opening] = "opened"

type opening struct {
	Fleet api.FleetName `json:"fleet"`
}

// portTasks has a task for each network that a Fleet has servers in. A Fleet without any is left until it has: its
// firewall might otherwise be made again just as the Fleet is deleted.
func (c *Controller) portTasks(s *store.State) map[subject]task {
	tasks := map[subject]task{}
	for _, m := range records.Running(s) {
		fleet := records.Fleets.Get(s, m.Fleet)
		if m.Server.ID == "" || fleet == nil || fleet.Deleting() || len(fleet.Spec.Ingress.Ports) == 0 && opened.Get(s, m.Fleet) == nil {
			continue
		}
		where := fmt.Sprintf("the ports of Fleet %s in %s", m.Fleet, m.Zone)
		if len(m.Template.Subnets) > 0 {
			where += fmt.Sprint(" ", m.Template.Subnets)
		}
		// The hour is part of the goal, so that rules which somebody has changed by hand are put right.
		tasks[subject(where)] = task{
			fleet: m.Fleet, goal: fmt.Sprint(fleet.Spec.Ingress.Ports, time.Now().Truncate(time.Hour).Unix()),
			run: func(ctx context.Context) error { return c.open(ctx, m, fleet.Spec.Ingress.Ports) },
		}
	}
	return tasks
}

func (c *Controller) open(ctx context.Context, m *api.Machine, ports []api.Port) error {
	driver, err := c.Accounts.Driver(m.Account)
	if err != nil {
		return err
	}
	if opened.Get(c.Store.State(), m.Fleet) == nil {
		if err := c.Store.Update(ctx, func(tx *store.Tx) error {
			opened.DeleteWhere(tx, func(o *opening) bool { return records.Fleets.Get(tx.State, o.Fleet) == nil })
			opened.Put(tx, m.Fleet, &opening{Fleet: m.Fleet})
			return nil
		}); err != nil {
			return err
		}
	}
	return driver.OpenPorts(ctx, m, ports)
}
