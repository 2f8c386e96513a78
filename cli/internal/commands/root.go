// Package commands holds drover's commands, a file for each noun.
package commands

import (
	"github.com/spf13/cobra"
)

// Root returns the drover command.
func Root() *cobra.Command {
	root := &cobra.Command{
		Use:   "drover",
		Short: "Give a Kubernetes cluster exactly the machines that its pods need",
		Long: "Give a Kubernetes cluster exactly the machines that its pods need.\n\n" +
			"The coordinator is named by DROVER_SERVER, DROVER_TOKEN and DROVER_CA, or by ~/.config/drover/config.yaml.",
	}
	addOutputFlag(root)
	root.AddCommand(statusCommand(), applyCommand(), fleetsCommand(), machinesCommand(), accountsCommand(), tokensCommand(), topCommand())
	for _, add := range []func(*cobra.Command){addPlanCommands, addWhyCommands, addHostCommands, addNetworkCommands, addScalingCommands, addLifecycleCommands, addAdminCommands} {
		add(root)
	}
	return root
}

// under returns the command that a noun's verbs hang from.
func under(root *cobra.Command, noun string) *cobra.Command {
	cmd, _, err := root.Find([]string{noun})
	cobra.CheckErr(err)
	return cmd
}
