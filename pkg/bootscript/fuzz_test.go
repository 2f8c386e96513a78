package bootscript

import (
	"os/exec"
	"strings"
	"testing"
)

func FuzzQuotedTextStaysOneWord(f *testing.F) {
	for _, text := range []string{"", "a b", `'"$HOME"'`, "`echo x`\n$(echo y); \\", "*"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ReplaceAll(text, "\x00", "")
		// With no PATH and in a directory of its own, a broken Quote could do little.
		cmd := exec.CommandContext(t.Context(), "sh", "-c", "printf '[%s]' "+Quote(text))
		cmd.Env, cmd.Dir = []string{"PATH=/nonexistent"}, t.TempDir()
		if out, err := cmd.Output(); len(text) < 10000 && (err != nil || string(out) != "["+text+"]") {
			t.Errorf("%q came out as %q (%v)", text, out, err)
		}
	})
}
