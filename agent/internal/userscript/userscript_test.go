package userscript

import (
	"strings"
	"testing"

	"drover.dev/drover/agent/internal/state"
)

func TestAScriptRunsAsEditorsSaveIt(t *testing.T) {
	for script, want := range map[string]string{
		"\ufeff#!/bin/sh\r\ndate\r\n": "#!/bin/sh\ndate\n",
		"\n#!/usr/bin/python3\n":      "#!/usr/bin/python3\n",
		"date":                        "#!/bin/bash\ndate",
	} {
		if got := string(executable(script)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAFailureIsRememberedAndNotTriedAgain(t *testing.T) {
	dir := state.Dir(t.TempDir())
	if err := runFile.Save(dir, run{Machine: "a", Ended: true, Failure: "no such disk"}); err != nil {
		t.Fatal(err)
	}
	if err := RunOnce(t.Context(), dir, "a", "true"); err == nil || !strings.Contains(err.Error(), "no such disk") {
		t.Errorf("got %v", err)
	}
}
