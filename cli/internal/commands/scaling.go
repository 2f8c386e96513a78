package commands

import (
	_ "time/tzdata" // Fleets name time zones, and Windows has no zone files

	"github.com/spf13/cobra"
)

func addScalingCommands(root *cobra.Command) { root.AddCommand(notificationsCommand()) }
