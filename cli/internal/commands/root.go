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
	addGroup(root, "Fleets and machines", applyCommand(), fleetsCommand(), machinesCommand(), accountsCommand(), tokensCommand(), registriesCommand(), agentsCommand())
	addGroup(root, "Looking and asking", statusCommand(), whyCommand(), planCommand(), catalogCommand(), topCommand(), networkCommand(), notificationsCommand(), doctorCommand())
	addGroup(root, "The coordinators", accessCommand(), auditCommand(), membersCommand(), caCommand(), backupCommand(), restoreCommand(), straysCommand())
	return root
}

// addGroup lists commands under one title in the help.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
	}
	root.AddCommand(commands...)
}
