package documents

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"regexp"
	"sort"
	"strconv"
	"strings"

	"drover.dev/drover/pkg/api"
)

// span is where a value lies in some JSON.
type span struct{ start, end int }

// members yields the values of an object by name, or those of an array by "[index]". The JSON must be valid.
func members(data []byte, of span) iter.Seq2[string, span] {
	return func(yield func(string, span) bool) {
		decoder := json.NewDecoder(bytes.NewReader(data[of.start:of.end]))
		opening, _ := decoder.Token()
		if _, nested := opening.(json.Delim); !nested {
			return
		}
		var value json.RawMessage
		for i := 0; decoder.More(); i++ {
			name := "[" + strconv.Itoa(i) + "]"
			if opening == json.Delim('{') {
				token, _ := decoder.Token()
				name, _ = token.(string)
			}
			if decoder.Decode(&value) != nil {
				return
			}
			if end := of.start + int(decoder.InputOffset()); !yield(name, span{end - len(value), end}) {
				return
			}
		}
	}
}

func (d Document) markAt(offset int) int {
	return max(sort.Search(len(d.lines), func(i int) bool { return int(d.lines[i].offset) > offset })-1, 0)
}

// At returns the file and the line of an offset in the JSON.
func (d Document) At(offset int) string {
	if d.lines == nil {
		return d.Source
	}
	return fmt.Sprintf("%s:%d", d.file, d.lines[d.markAt(offset)].line)
}

// Field is one value in a document.
type Field struct {
	// Path is such as spec.containers[0].image.
	Path   string
	JSON   []byte
	Offset int
}

// Fields yields every value in the document, each before those inside it.
func (d Document) Fields() iter.Seq[Field] {
	return func(yield func(Field) bool) {
		var visit func(string, span) bool
		visit = func(path string, within span) bool {
			for name, at := range members(d.JSON, within) {
				if path != "" && !strings.HasPrefix(name, "[") {
					name = "." + name
				}
				if !yield(Field{path + name, d.JSON[at.start:at.end], at.start}) || !visit(path+name, at) {
					return false
				}
			}
			return true
		}
		visit("", span{0, len(d.JSON)})
	}
}

var index = regexp.MustCompile(`\[[0-9]+\]`)

// Locate returns the file and the line of a field, or else of the nearest one around it. Its path may lack the indices.
func (d Document) Locate(path string) string {
	offset, longest := 0, 0
	for f := range d.Fields() {
		for _, spelt := range []string{f.Path, index.ReplaceAllString(f.Path, "")} {
			if rest, ok := strings.CutPrefix(path, spelt); ok && len(spelt) > longest && (rest == "" || rest[0] == '.' || rest[0] == '[') {
				offset, longest = f.Offset, len(spelt)
			}
		}
	}
	return d.At(offset)
}

// Blame puts the file and the line before an error about the document, or before each of its api.Problems.
func (d Document) Blame(err error) error {
	problems, listed := errors.AsType[api.Problems](err)
	if !listed {
		return fmt.Errorf("%s: %w", d.Source, err)
	}
	located := make([]error, len(problems))
	for i, p := range problems {
		located[i] = fmt.Errorf("%s: %w", d.Locate(p.Field), api.Problems{p})
	}
	return errors.Join(located...)
}
