package documents_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/documents"
)

func read(text string) ([]documents.Document, error) {
	return documents.Read([]string{"-"}, strings.NewReader(text))
}

func joined(docs []documents.Document) (text string) {
	for _, doc := range docs {
		text += strings.Join(strings.Fields(string(doc.JSON)), "")
	}
	return text
}

func TestEveryFormGivesTheSameObjects(t *testing.T) {
	const plain = "kind: A\nsize: 1\n---\nkind: B\nok: true\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"documents":       plain,
		"CRLF and a mark": "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16":          wide,
		"empty documents": "---\n# nothing\n---\n" + plain + "---\n",
		"YAML 1.1":        "kind: A\nsize: 0x1\n---\nkind: B\nok: yes\n",
		"a List":          "items:\n- {kind: A, size: 1}\n- {kind: B, ok: true}\nkind: List\n",
		"merged anchors":  "- {kind: A, <<: &rest {kind: X, size: 1}}\n- {<<: [{ok: true}], kind: B}\n",
		"a JSON array":    "[\n\t{\"kind\": \"A\", \"size\": 1},\n\t{\"kind\": \"B\", \"ok\": true}\n]",
		"a JSON stream":   `{"kind": "A", "size": 1}` + "\n" + `{"kind": "List", "items": [{"kind": "B", "ok": true}]}`,
	} {
		docs, err := read(text)
		if got := joined(docs); err != nil || got != `{"kind":"A","size":1}{"kind":"B","ok":true}` {
			t.Errorf("%s: %s, %v", name, got, err)
		}
	}
}

func TestAFieldIsTracedToItsLine(t *testing.T) {
	for _, text := range []string{
		"kind: List\nitems:\n- kind: A\n- kind: B\n  spec:\n    list:\n    - one\n    - two\n",
		"{\"items\": [\n{\"kind\": \"A\"},\n\n{\"kind\": \"B\",\n\"spec\": {\n\"list\": [\n\"one\",\n\"two\"]}}]}",
	} {
		docs, err := read(text)
		if err != nil {
			t.Fatal(err)
		}
		if got := docs[1].Source + " " + docs[1].Blame(api.Invalid("spec.list[1]", "bad")).Error(); got != "standard input:4 standard input:8: spec.list[1]: bad" {
			t.Error(got)
		}
	}
}

func TestBadTextIsRefusedWithItsLine(t *testing.T) {
	bomb := []byte("a0: &a0 [x, x, x, x, x, x, x, x, x]\n")
	for i := range 12 {
		bomb = fmt.Appendf(bomb, "a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	for text, want := range map[string]string{
		"a:\n\tb: 1\n":             ":2: not valid YAML",
		"kind: A\nb: 1\nkind: B\n": `:3: "kind" is given twice`,
		"a: 1\nb: caf\xe9\n":       ":2: this is not UTF-8",
		"a: {{ .Values.a }}\n":     ":1: a key must be plain text",
		"a:\u00a01\nb: 2\n":        "line 1 has a no-break space",
		"a: &a [*a]\n":             "aliases go too far",
		"":                         "is empty",
		string(bomb):               "aliases go too far",
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: %v", text, err)
		}
	}
}

func TestADirectoryGivesItsManifests(t *testing.T) {
	dir := t.TempDir()
	for path, text := range map[string]string{"a.yaml": "a: 1", "sub/b.JSON": `{"b": 2}`, "README.md": "{", ".git/c.yaml": "{"} {
		path = filepath.Join(dir, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if docs, err := documents.Read([]string{dir}, nil); err != nil || joined(docs) != `{"a":1}{"b":2}` {
		t.Errorf("%s, %v", joined(docs), err)
	}
}
