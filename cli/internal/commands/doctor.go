package commands

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// diagnosis is the doctor's report.
type diagnosis struct {
	Drover     string        `json:"drover"`
	Kubernetes string        `json:"kubernetes"`
	Findings   []api.Finding `json:"findings"`
}

func doctorCommand() *cobra.Command {
	var trial api.TrialRequest
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check the set-up, and give the fix for each finding", Args: cobra.NoArgs,
		Long: "Check the set-up, and give the fix for each finding. The report holds no secret.\n\n" +
			"With --live, also buy the cheapest machine, test it and delete it. The coordinator deletes it even if this command is killed.",
		RunE: online(func(ctx context.Context, c *call) error { return doctor(ctx, c, trial) }),
	}
	flags := cmd.Flags()
	flags.Bool("live", false, "buy one machine, and test its join, DNS, Services, egress, MTU and logs")
	flags.StringVar((*string)(&trial.Fleet), "fleet", "", "the Fleet to buy from (default: the one with the cheapest machine)")
	flags.StringVar(&trial.Image, "image", "registry.k8s.io/e2e-test-images/busybox:1.36.1-1", "the busybox image that runs the tests")
	flags.StringVar(&trial.Egress, "egress", "registry.k8s.io:443", "a `host:port` that pods should reach")
	addYesFlag(cmd)
	return cmd
}

func doctor(ctx context.Context, c *call, trial api.TrialRequest) error {
	status, err := c.Status(ctx)
	if err != nil {
		return err
	}
	report := diagnosis{Drover: status.Version, Kubernetes: status.Kubernetes}
	if report.Findings, err = c.Doctor(ctx); err != nil {
		return err
	}
	var liveErr error
	if c.flag("live") {
		var live []api.Finding
		live, liveErr = runTrial(ctx, c, trial)
		for _, f := range live {
			f.Check = "live " + f.Check
			report.Findings = append(report.Findings, f)
		}
	}
	if err := c.result(report, diagnosisPage); err != nil {
		return err
	}
	failures := 0
	for _, f := range report.Findings {
		if f.Level == api.Broken {
			failures++
		}
	}
	if failures > 0 && liveErr == nil {
		return fmt.Errorf("the doctor found %s", show.Count(failures, "failure"))
	}
	return liveErr
}

func runTrial(ctx context.Context, c *call, request api.TrialRequest) ([]api.Finding, error) {
	cheapest, err := c.TrialOffer(ctx, request.Fleet)
	if err != nil {
		return nil, err
	}
	o := cheapest.Offer
	if err := c.confirm(ctx, "Buy one %s in %s from Fleet %s at %s an hour, test it and delete it?", o.InstanceType, o.Zone, cheapest.Fleet, show.Hourly(o.HourlyCost, o.Currency)); err != nil {
		return nil, err
	}
	request.Fleet, request.MaxHourlyCost = cheapest.Fleet, o.HourlyCost
	trial, err := c.StartTrial(ctx, request)
	if err != nil {
		return nil, err
	}
	for phase := api.Pending; !trial.Done && wake.Sleep(ctx, time.Second); {
		// An error passes with the next leader, which carries the trial on.
		if latest, err := c.Trial(ctx); err == nil {
			trial = latest
		} else if api.Permanent(err) {
			return nil, err
		}
		if m, err := c.Machine(ctx, trial.Machine); err == nil && m.Phase != phase {
			phase = m.Phase
			c.say("%s: %s", m.Name, phase)
		}
	}
	if trial.Done {
		return trial.Findings, nil
	}
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if _, err := c.StopTrial(stopping); err != nil {
		return nil, fmt.Errorf("the coordinator deletes machine %s when the check ends, since it could not be stopped: %w", trial.Machine, err)
	}
	c.say("Machine %s is being deleted", trial.Machine)
	return nil, ctx.Err()
}

func diagnosisPage(p *show.Page, d diagnosis) {
	p.Line("Drover %s, Kubernetes %s", d.Drover, d.Kubernetes)
	p.Line("")
	for _, f := range d.Findings {
		p.Row(string(f.Level), f.Check, f.Message)
		if f.Fix != "" {
			p.Row(" ", " ", "Fix: "+f.Fix)
		}
	}
}
