package commands

import "github.com/spf13/cobra"

func addWhyCommands(*cobra.Command) {}
