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

	"go.yaml.in/yaml/v3"
	kyaml "sigs.k8s.io/yaml"
)

// Document is one object.
type Document struct {
	// Source is the file and the line at which the object starts.
	Source string
	JSON   []byte
}

// Read returns the objects in files and directories. The path "-" is standard input.
func Read(paths []string, stdin io.Reader) ([]Document, error) {
	var docs []Document
	add := func(name string, from io.Reader) error {
		found, err := parse(name, from)
		docs = append(docs, found...)
		return err
	}
	for _, root := range paths {
		if root == "-" {
			if err := add("standard input", stdin); err != nil {
				return nil, err
			}
			continue
		}
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || path != root && !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))) {
				return err
			}
			file, err := os.Open(path)
			if err != nil {
				return err
			}
			defer file.Close()
			return add(path, file)
		})
		if err != nil {
			return nil, err
		}
	}
	return docs, nil
}

func parse(name string, from io.Reader) ([]Document, error) {
	data, err := io.ReadAll(io.LimitReader(from, MaxSize+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(data) > MaxSize {
		return nil, fmt.Errorf("%s is over %d MiB: split it", name, MaxSize>>20)
	}
	var docs []Document
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return docs, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		found, err := convert(name, root.Content[0])
		if err != nil {
			return nil, err
		}
		docs = append(docs, found...)
	}
}

func convert(name string, node *yaml.Node) ([]Document, error) {
	source := fmt.Sprintf("%s:%d", name, node.Line)
	text, err := yaml.Marshal(node)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	data, err := kyaml.YAMLToJSONStrict(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	var list struct {
		Items []json.RawMessage `json:"items"`
	}
	switch {
	case string(data) == "null":
		return nil, nil
	case json.Unmarshal(data, &list.Items) != nil && (json.Unmarshal(data, &list) != nil || list.Items == nil):
		return []Document{{Source: source, JSON: data}}, nil
	}
	docs := make([]Document, len(list.Items))
	for i, item := range list.Items {
		docs[i] = Document{Source: fmt.Sprintf("%s, item %d", source, i+1), JSON: item}
	}
	return docs, nil
}
