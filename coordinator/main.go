// Command drover-coordinator decides which machines a cluster needs, and calls the clouds.
package main

import (
	"errors"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"drover.dev/drover/coordinator/internal/config"
	"drover.dev/drover/coordinator/internal/members"
	"drover.dev/drover/coordinator/internal/serve"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/command"
)

// hopeless is the exit status when starting again cannot help. The systemd unit knows it.
const hopeless = 3

func main() {
	dir := config.DefaultDir
	root := &cobra.Command{Use: "drover-coordinator", Short: "Decide which machines a Kubernetes cluster needs, and call the clouds"}
	root.PersistentFlags().StringVar((*string)(&dir), "data-dir", string(dir), "where the store, the keys and config.yaml are")
	var stopped error
	root.AddCommand(initCommand(&dir), joinCommand(&dir), restoreCommand(&dir), recoverCommand(&dir), adminConfigCommand(&dir), &cobra.Command{
		Use: "run", Short: "Serve until stopped", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// Most of the heap is a cache that lives long, so Go's default would double it for little gain.
			if os.Getenv("GOGC") == "" {
				debug.SetGCPercent(20)
			}
			stopped = serve.Run(cmd.Context(), dir)
			return stopped
		},
	})
	status := command.Run(root)
	if errors.Is(stopped, members.ErrRemoved) || errors.Is(stopped, store.ErrCorrupt) || errors.Is(stopped, store.ErrNewer) {
		status = hopeless
	}
	os.Exit(status)
}
