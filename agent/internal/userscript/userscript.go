// Package userscript runs a Fleet's script on a new machine: once, whatever restarts meanwhile.
package userscript

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"drover.dev/drover/agent/internal/files"
	"drover.dev/drover/agent/internal/state"
	"drover.dev/drover/agent/internal/units"
)

const runFile state.File[run] = "user-script.json"

type run struct {
	// Machine tells a new machine from the one of whose disk its image was made.
	Machine string `json:"machine"`
	Ended   bool   `json:"ended"`
	Failure string `json:"failure,omitempty"`
}

// executable undoes what editors add, and names bash if the script names no interpreter.
func executable(script string) []byte {
	script = strings.TrimLeft(strings.ReplaceAll(script, "\r\n", "\n"), "\ufeff \t\n")
	if !strings.HasPrefix(script, "#!") {
		script = "#!/bin/bash\n" + script
	}
	return []byte(script)
}

// RunOnce runs the script unless it has been started for this machine, and returns how that one run ended. A script
// that reboots the machine counts as done.
func RunOnce(ctx context.Context, dir state.Dir, machine, script string) error {
	last, _, err := runFile.Load(dir)
	if err != nil {
		return err
	}
	if last.Machine != machine || !last.Ended {
		task := units.Task{Unit: "drover-user-script.service", Command: []string{dir.Path("user-script")}, Log: dir.Path("user-script.log")}
		finish := task.Wait
		if last.Machine != machine {
			// The script may count on what the image's own first boot sets up.
			if err := units.AwaitStage(ctx, units.CloudFinal); err != nil {
				return err
			}
			last, finish = run{Machine: machine}, task.Run
			if _, err := files.Ensure(task.Command[0], executable(script), 0o700); err != nil {
				return err
			}
			if err := runFile.Save(dir, last); err != nil {
				return err
			}
		}
		switch err := finish(ctx); {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, units.ErrCalledOff):
			return err
		case err != nil:
			last.Failure = err.Error()
		}
		last.Ended = true
		if err := runFile.Save(dir, last); err != nil {
			return err
		}
	}
	if last.Failure != "" {
		return fmt.Errorf("the user script did not succeed, so the kubelet is not started: %s", last.Failure)
	}
	return nil
}
