package app_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"drover.dev/drover/coordinator/internal/rig"
)

var update = flag.Bool("update", false, "write docs/api-reference.md")

const referenceHead = "# API reference\n\nGenerated from `/openapi.json`, which also has every field, by `make docs`. [The HTTP API](api.md) shows how to call it.\n\n" +
	"| Operation | What it does | Query |\n| --- | --- | --- |\n"

func TestTheAPIReferenceIsCurrent(t *testing.T) {
	type parameter struct{ Name, In string }
	type document struct {
		Paths map[string]map[string]struct {
			Summary, OperationID string
			Parameters           []parameter
		}
	}
	var spec document
	rig.Run(t, func(r *rig.Rig) { spec = r.MustCall[document](http.MethodGet, "/openapi.json", nil) })
	var text strings.Builder
	text.WriteString(referenceHead)
	for _, path := range slices.Sorted(maps.Keys(spec.Paths)) {
		for _, method := range slices.Sorted(maps.Keys(spec.Paths[path])) {
			operation := spec.Paths[path][method]
			var query []string
			for _, p := range operation.Parameters {
				if p.In == "query" {
					query = append(query, "`"+p.Name+"`")
				}
			}
			fmt.Fprintf(&text, "| `%s %s` | %s | %s |\n", strings.ToUpper(method), path, cmp.Or(operation.Summary, operation.OperationID), strings.Join(query, ", "))
		}
	}
	const path = "../../../docs/api-reference.md"
	if *update {
		if err := os.WriteFile(path, []byte(text.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if stored, err := os.ReadFile(path); string(stored) != text.String() {
		t.Errorf("the reference differs from the API: run `make docs` (%v)", err)
	}
}
