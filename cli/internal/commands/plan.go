package commands

import "github.com/spf13/cobra"

func addPlanCommands(*cobra.Command) {}
