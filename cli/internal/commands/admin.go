package commands

import "github.com/spf13/cobra"

func addAdminCommands(*cobra.Command) {}
