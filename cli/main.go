// Command drover is the operator's command. It is a client of the coordinator's HTTP API.
package main

import (
	"os"

	"drover.dev/drover/cli/internal/commands"
	"drover.dev/drover/pkg/command"
)

func main() { os.Exit(command.Run(commands.Root())) }
