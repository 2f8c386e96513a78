package commands

import "github.com/spf13/cobra"

func addScalingCommands(*cobra.Command) {}
