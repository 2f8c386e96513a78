// Command drover-coordinator decides which machines a cluster needs, and calls the clouds.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"drover.dev/drover/coordinator/internal/config"
	"drover.dev/drover/coordinator/internal/serve"
	"drover.dev/drover/pkg/command"
)

func main() {
	dir := config.DefaultDir
	root := &cobra.Command{Use: "drover-coordinator", Short: "Decide which machines a Kubernetes cluster needs, and call the clouds"}
	root.PersistentFlags().StringVar((*string)(&dir), "data-dir", string(dir), "where the store, the keys and config.yaml are")
	root.AddCommand(initCommand(&dir), &cobra.Command{
		Use: "run", Short: "Serve until stopped", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return serve.Run(cmd.Context(), dir) },
	})
	os.Exit(command.Run(root))
}
