package commands

import (
	"context"
	"fmt"
	"time"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
)

func whyMachine(ctx context.Context, c *call, name api.MachineName) error {
	verdict, err := c.WhyMachine(ctx, name)
	if err != nil {
		return err
	}
	return result(c, verdict, func(p *show.Page, v api.MachineVerdict) {
		p.Field("Machine", fmt.Sprintf("%s, %d%% requested", v.Machine, v.Requested))
		p.Field("Why", v.Reason)
		if !v.GoesAt.IsZero() {
			when := fmt.Sprintf("at %s, in %s", v.GoesAt.Format(time.RFC3339), api.Duration(max(time.Until(v.GoesAt), 0).Round(time.Second)))
			if v.Requested > 0 {
				when += ", if its pods then have a cheaper place"
			}
			p.Field("Goes", when)
		}
		p.Field("Expiry", v.Expiry)
		if len(v.AddOns) > 0 {
			p.Field("Add-ons", "it runs nothing but "+show.Join(v.AddOns)+": to scale to zero, put them on the control plane as in deploy/addons")
		}
	})
}
