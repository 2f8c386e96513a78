package main

import (
	"github.com/spf13/cobra"

	"drover.dev/drover/agent/internal/overlay"
)

func networkCommands() []*cobra.Command {
	return []*cobra.Command{{
		Use: "wireguard", Short: "Run WireGuard in userspace (drover-wireguard.service runs this)", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return overlay.ServeUserspace(cmd.Context()) },
	}}
}
