package main

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"drover.dev/drover/agent/internal/hardware"
	"drover.dev/drover/agent/internal/state"
	"drover.dev/drover/agent/internal/uninstall"
	"drover.dev/drover/agent/internal/units"
	"drover.dev/drover/pkg/api"
)

func leaveCommands() []*cobra.Command {
	var force bool
	remove := &cobra.Command{
		Use: "uninstall", Short: "Remove all that Drover put on this host, and nothing else", Args: cobra.NoArgs,
		RunE: asRoot(func(cmd *cobra.Command) error {
			if identity, client, err := state.DefaultDir.Connect(); err == nil && !force {
				if _, err := client.Standing(cmd.Context()); api.StatusOf(err) != http.StatusGone {
					return fmt.Errorf("this host may still be running pods as machine %s: `drover machines delete %[1]s` drains it first, and --force does not", identity.Name)
				}
			}
			return uninstall.Everything(cmd.Context(), state.DefaultDir)
		}),
	}
	remove.Flags().BoolVar(&force, "force", false, "also while the host is still a machine: its pods are killed")
	return []*cobra.Command{remove, {
		Use: "stop", Short: "Stop the agent, the pods and the overlay, and keep the machine's identity", Args: cobra.NoArgs,
		RunE: asRoot(func(cmd *cobra.Command) error { return uninstall.Stop(cmd.Context(), state.DefaultDir) }),
	}, {
		Use: "claim", Short: "Say that this host is the machine whose disk it has, after a move to new hardware", Args: cobra.NoArgs,
		RunE: asRoot(claim),
	}}
}

func claim(cmd *cobra.Command) error {
	identity, _, err := state.DefaultDir.Connect()
	if !errors.Is(err, state.ErrOtherHost) {
		return err
	}
	if identity.Host, err = hardware.TakeFingerprint(); err != nil {
		return err
	}
	if err := state.IdentityFile.Save(state.DefaultDir, identity); err != nil {
		return err
	}
	return units.Run(cmd.Context(), units.Agent, true)
}
