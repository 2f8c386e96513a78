//go:build real

package operator_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"drover.dev/drover/lab/labtest"
)

// Each example in the manual is followed by a comment that holds part of its reply.
func TestTheManualsCurlExamples(t *testing.T) {
	worker(t)
	manual := labtest.Must(os.ReadFile(labtest.InCheckout(t, "docs/api.md")))(t)
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(string(manual), -1)
	if len(blocks) < 5 {
		t.Fatalf("found %d examples", len(blocks))
	}
	for _, block := range blocks[1:] {
		script, want, found := strings.Cut(block[1], "# → ")
		if out := lab.Feed(t, blocks[0][1]+script, ""); !found || !strings.Contains(out, strings.TrimSpace(want)) {
			t.Errorf("%s printed\n%s\nwant %s", script, out, want)
		}
	}
}
