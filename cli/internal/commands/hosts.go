package commands

import "github.com/spf13/cobra"

func addHostCommands(*cobra.Command) {}
