package commands

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
)

func whyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "why pod/NAMESPACE/NAME | machine/NAME",
		Short:   "Say what was bought for a pod or why nothing was, or why a machine is kept",
		Example: "  drover why pod/default/web-6d4b75cb6d-x2x7q\n  drover why machine/pool-k3f9a",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ask, err := question(args[0])
			if err != nil {
				return err
			}
			return online(ask)(cmd, args)
		},
	}
}

func question(subject string) (func(context.Context, *call) error, error) {
	parts := strings.Split(subject, "/")
	switch kind := strings.TrimSuffix(parts[0], "s"); {
	case slices.Contains(parts, ""):
	case kind == "machine" && len(parts) == 2:
		return func(ctx context.Context, c *call) error { return whyMachine(ctx, c, api.MachineName(parts[1])) }, nil
	case kind == "pod" && len(parts) == 3:
		return func(ctx context.Context, c *call) error {
			explanation, err := c.WhyPod(ctx, parts[1], parts[2])
			if err != nil {
				return err
			}
			return c.result(explanation, whyPodPage)
		}, nil
	}
	return nil, fmt.Errorf("%q names neither a pod nor a machine: write pod/NAMESPACE/NAME or machine/NAME", subject)
}

func whyPodPage(p *show.Page, e api.PodExplanation) {
	p.Field("Pod", e.Pod)
	p.Field("State", string(e.State))
	p.Field("Why", e.Message)
	p.Field("Note", e.Note)
	if len(e.Removed) > 0 {
		p.Line("")
		p.Row("OFFERS", "RULED OUT AS")
	}
	for _, removed := range e.Removed {
		p.Row(strconv.Itoa(removed.Offers), removed.Constraint)
	}
}

func whyMachine(ctx context.Context, c *call, name api.MachineName) error {
	verdict, err := c.WhyMachine(ctx, name)
	if err != nil {
		return err
	}
	return c.result(verdict, func(p *show.Page, v api.MachineVerdict) {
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
