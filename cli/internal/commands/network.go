package commands

import "github.com/spf13/cobra"

func addNetworkCommands(*cobra.Command) {}
