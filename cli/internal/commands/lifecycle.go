package commands

import "github.com/spf13/cobra"

func addLifecycleCommands(*cobra.Command) {}
