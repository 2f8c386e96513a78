package documents

import (
	"bytes"
	"encoding/json"
	"testing"
)

func FuzzReadGivesJSONOrAnError(f *testing.F) {
	f.Add([]byte("kind: A\nx: &a {b: [1, 2.5, ~]}\ny: {<<: *a}\n---\nkind: List\nitems: [{kind: B}]\n"))
	f.Add([]byte("\xff\xfek\x00i\x00n\x00d\x00:\x00 \x00A\x00"))
	f.Add([]byte(`{"kind": "A"} {"kind": "B"}`))
	f.Fuzz(func(t *testing.T, file []byte) {
		docs, _ := Read([]string{"-"}, bytes.NewReader(file))
		for _, doc := range docs {
			if !json.Valid(doc.JSON) {
				t.Errorf("%s is %q", doc.Source, doc.JSON)
			}
		}
	})
}
