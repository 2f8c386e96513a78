package commands

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

func networkCommand() *cobra.Command {
	onOverlay := completing(func(ctx context.Context, c *call) ([]api.MachineNetwork, error) { return c.Network(ctx) },
		func(n api.MachineNetwork) string { return string(n.Name) })
	network := viewing(&cobra.Command{
		Use: "network [MACHINE]", Short: "Show each path in use as direct, relayed or down", Args: cobra.MaximumNArgs(1), ValidArgsFunction: onOverlay,
	}, func(ctx context.Context, c *call) ([]api.MachineNetwork, error) {
		if len(c.args) == 0 {
			return c.Network(ctx)
		}
		one, err := c.MachineNetwork(ctx, api.MachineName(c.args[0]))
		return []api.MachineNetwork{one}, err
	}, networkPage)
	rotate := &cobra.Command{
		Use: "rotate-key MACHINE", Short: "Have a machine replace its WireGuard key now", Args: cobra.ExactArgs(1), ValidArgsFunction: onOverlay,
		RunE: online(rotateWireGuardKey),
	}
	addNoWaitFlag(rotate)
	network.AddCommand(rotate, &cobra.Command{
		Use: "set-endpoint MACHINE ADDRESS:PORT|auto", Short: "Say where a machine behind a port forward can be reached", Args: cobra.ExactArgs(2), ValidArgsFunction: onOverlay,
		RunE: online(setEndpoint),
	})
	return network
}

func setEndpoint(ctx context.Context, c *call) error {
	endpoint := c.args[1]
	if endpoint == "auto" {
		endpoint = ""
	}
	n, err := c.SetEndpoint(ctx, api.MachineName(c.args[0]), endpoint)
	if err != nil {
		return err
	}
	return c.result(n, func(p *show.Page, n api.MachineNetwork) { p.Line("The others look for %s at %s", n.Name, n.Endpoint) })
}

func rotateWireGuardKey(ctx context.Context, c *call) error {
	before, err := c.RotateWireGuardKey(ctx, api.MachineName(c.args[0]))
	now := before
	for deadline := time.Now().Add(time.Minute); err == nil && now.Key == before.Key && !c.flag("no-wait"); {
		if time.Now().After(deadline) {
			return fmt.Errorf("%s has not replaced its key yet, and will once it is Ready and connected: see `drover machines describe %[1]s`", before.Name)
		}
		wake.Sleep(ctx, 250*time.Millisecond)
		now, err = c.MachineNetwork(ctx, before.Name)
	}
	if err != nil {
		return err
	}
	return c.result(now, func(p *show.Page, n api.MachineNetwork) { p.Line("The key of %s is %s", n.Name, n.Key) })
}

func networkPage(p *show.Page, machines []api.MachineNetwork) {
	p.Row("MACHINE", "OVERLAY", "ENDPOINT", "ROLE")
	for _, m := range machines {
		role := "private"
		if m.Public {
			role = "public"
		}
		if m.Relay {
			role += ", relay"
		}
		p.Row(string(m.Name), m.OverlayIP.String(), m.Endpoint.String(), role)
	}
	p.Line("")
	p.Row("FROM", "TO", "PATH", "THROUGH", "MTU")
	for _, m := range machines {
		if !m.Connected {
			p.Row(string(m.Name), "", "unknown", "the agent is not connected", "")
		}
		for _, path := range m.Paths {
			through, mtu := string(path.Via), ""
			if path.Endpoint.IsValid() {
				through = path.Endpoint.String()
			}
			if path.MTU > 0 {
				mtu = strconv.Itoa(path.MTU)
			}
			p.Row(string(m.Name), string(path.To), string(path.State), through, mtu)
		}
		if m.MorePaths > 0 {
			p.Row(string(m.Name), strconv.Itoa(m.MorePaths)+" more", "", "", "")
		}
	}
}
