// Package documents reads YAML and JSON as people keep them: several to a file, in lists, in directories or piped in.
package documents

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Document is one object.
type Document struct {
	// Source is the file and the line at which the object starts.
	Source string
	JSON   []byte
	// ListKind is the kind of the list that held the object, if one did.
	ListKind string

	file  string
	lines []lineMark
}

// lineMark says that JSON, from an offset on, came from a line.
type lineMark struct{ offset, line int32 }

const stdinName = "standard input"

// Read returns the objects in files and directories. The path "-" is standard input.
func Read(paths []string, stdin io.Reader) ([]Document, error) {
	var docs []Document
	add := func(name string, from io.Reader) error {
		text, err := Text(name, from)
		if err != nil {
			return err
		}
		// That is what a failed export or pipe leaves. In a directory, an empty file is only a placeholder.
		if len(text) == 0 && (name == stdinName || slices.Contains(paths, name)) {
			return fmt.Errorf("%s is empty, and holds no objects: check what wrote it", name)
		}
		found, err := parse(name, text)
		docs = append(docs, found...)
		return err
	}
	for _, root := range paths {
		var err error
		if root == "-" {
			err = add(stdinName, stdin)
		} else {
			err = walk(root, add)
		}
		if err != nil {
			return nil, err
		}
	}
	return docs, nil
}

// walk opens a file, or the YAML and JSON files under a directory, hidden ones aside.
func walk(root string, visit func(string, io.Reader) error) error {
	open := func(path string) error {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		return visit(path, file)
	}
	if info, err := os.Stat(root); err != nil || !info.IsDir() {
		return open(root)
	}
	return fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		switch hidden := path != "." && strings.HasPrefix(entry.Name(), "."); {
		case err != nil:
			return fmt.Errorf("%s: %w", root, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir() || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			return nil
		}
		return open(filepath.Join(root, path))
	})
}

func parse(name string, text []byte) (objects []Document, err error) {
	// YAML holds nearly all of JSON, but is far slower to read, and takes no stream of objects.
	docs, isJSON := parseJSON(name, text)
	if !isJSON {
		if docs, err = parseYAML(name, text); err != nil {
			return nil, err
		}
	}
	for _, doc := range docs {
		objects = doc.unwrap(objects)
	}
	return objects, nil
}

func parseJSON(name string, text []byte) (docs []Document, ok bool) {
	line, counted := 1, 0
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var value json.RawMessage
		if err := decoder.Decode(&value); err != nil || value[0] != '{' && value[0] != '[' {
			return docs, errors.Is(err, io.EOF)
		}
		start := int(decoder.InputOffset()) - len(value)
		line, counted = line+bytes.Count(text[counted:start], []byte("\n")), start
		doc, offset, at := Document{JSON: value, file: name}, 0, line
		for l := range bytes.Lines(value) {
			doc.mark(offset, at)
			offset, at = offset+len(l), at+1
		}
		docs = append(docs, doc)
	}
}

func (d *Document) mark(offset, line int) {
	if n := len(d.lines); n == 0 || int(d.lines[n-1].line) != line {
		d.lines = append(d.lines, lineMark{int32(offset), int32(line)}) //nolint:gosec // both are under MaxSize
	}
}

// unwrap appends the document, or its items if it is a list.
func (d Document) unwrap(objects []Document) []Document {
	d.Source = d.At(0)
	var kind string
	items := span{0, len(d.JSON)}
	if d.JSON[0] != '[' {
		if !bytes.Contains(d.JSON, []byte(`"items"`)) {
			return append(objects, d)
		}
		items = span{}
		for name, member := range members(d.JSON, span{0, len(d.JSON)}) {
			switch name {
			case "items":
				items = member
			case "kind":
				kind = strings.Trim(string(d.JSON[member.start:member.end]), `"`)
			}
		}
		if items.end == 0 || kind != "" && !strings.HasSuffix(kind, "List") {
			return append(objects, d)
		}
	}
	for _, item := range members(d.JSON, items) {
		inner := Document{JSON: d.JSON[item.start:item.end], ListKind: kind, file: d.file}
		for _, m := range d.lines[d.markAt(item.start):] {
			if int(m.offset) >= item.end {
				break
			}
			inner.mark(max(int(m.offset)-item.start, 0), int(m.line))
		}
		if string(inner.JSON) != "null" {
			objects = inner.unwrap(objects)
		}
	}
	return objects
}
