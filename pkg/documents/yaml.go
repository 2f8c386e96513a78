package documents

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

const (
	// Aliases may make a document this many times longer than its file, and one megabyte more.
	mostGrowth = 20
	mostDepth  = 200
)

func parseYAML(name string, text []byte) (docs []Document, err error) {
	allowed := min(mostGrowth*len(text)+1<<20, 2*MaxSize)
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return docs, nil
		} else if err != nil {
			return nil, explain(name, text, err)
		}
		c := converter{file: name, allowed: allowed}
		if err := c.value(root.Content[0], 0); err != nil {
			return nil, err
		}
		if allowed = c.allowed - len(c.JSON); string(c.JSON) != "null" {
			docs = append(docs, c.Document)
		}
	}
}

func explain(name string, text []byte, err error) error {
	lines := slices.Collect(bytes.Lines(text))
	if i := slices.IndexFunc(lines, func(line []byte) bool { return !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 }); i >= 0 {
		return fmt.Errorf("%s:%d: this is not UTF-8 text: save the file as UTF-8", name, i+1)
	}
	fault, placed := errors.AsType[*yaml.LoadError](err)
	if !placed {
		return fmt.Errorf("%s: %w", name, err)
	}
	remedy := "check the indentation, brackets and quotes from there on"
	if slices.ContainsFunc(lines, func(line []byte) bool { return bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")) }) {
		remedy += ", and indent YAML with spaces, not tabs"
	}
	// Text that was copied from a web page has these, and they cannot be seen.
	if i := slices.IndexFunc(lines, func(line []byte) bool { return bytes.ContainsRune(line, '\u00a0') }); i >= 0 {
		remedy += fmt.Sprintf("; line %d has a no-break space, which YAML does not take for a space", i+1)
	}
	return fmt.Errorf("%s:%d: not valid YAML or JSON (%s): %s", name, max(fault.Mark.Line, 1), fault.Message, remedy)
}

// converter writes YAML as JSON, and marks where each line went.
type converter struct {
	Document
	allowed int
}

func (c *converter) refuse(at *yaml.Node, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", c.file, at.Line, fmt.Sprintf(format, args...))
}

func (c *converter) value(node *yaml.Node, depth int) error {
	if depth > mostDepth || len(c.JSON) > c.allowed {
		return c.refuse(node, "the nesting or the aliases go too far: write the values out")
	}
	c.mark(len(c.JSON), node.Line)
	switch node.Kind {
	case yaml.AliasNode:
		return c.value(node.Alias, depth+1)
	case yaml.SequenceNode:
		c.JSON = append(c.JSON, '[')
		for _, item := range node.Content {
			c.separate()
			if err := c.value(item, depth+1); err != nil {
				return err
			}
		}
		c.JSON = append(c.JSON, ']')
	case yaml.MappingNode:
		c.JSON = append(c.JSON, '{')
		if err := c.pairs(node, depth, map[string]*int{}); err != nil {
			return err
		}
		c.JSON = append(c.JSON, '}')
	default:
		return c.scalar(node)
	}
	return nil
}

func (c *converter) separate() {
	if last := c.JSON[len(c.JSON)-1]; last != '[' && last != '{' {
		c.JSON = append(c.JSON, ',')
	}
}

// pairs writes a mapping's own keys, and then those that it merges in and lacks. from marks each key so far with
// the call that wrote it.
func (c *converter) pairs(node *yaml.Node, depth int, from map[string]*int) error {
	for node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if c.allowed -= len(node.Content) + 1; node.Kind != yaml.MappingNode || depth > mostDepth || c.allowed < 0 {
		return c.refuse(node, "this cannot be merged in with <<: write the values out")
	}
	var merged []*yaml.Node
	own := new(int)
	for pair := range slices.Chunk(node.Content, 2) {
		switch name, value := pair[0], pair[1]; {
		case name.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case name.Tag == "!!merge":
			merged = append(merged, value)
		case name.Kind != yaml.ScalarNode:
			return c.refuse(name, "a key must be plain text: if this is a template, render it first")
		case from[name.Value] == own:
			return c.refuse(name, "%q is given twice: keep one, or put --- between two objects", name.Value)
		case from[name.Value] == nil:
			from[name.Value] = own
			c.separate()
			c.text(name.Value)
			c.JSON = append(c.JSON, ':')
			if err := c.value(value, depth+1); err != nil {
				return err
			}
		}
	}
	for _, other := range merged {
		if err := c.pairs(other, depth+1, from); err != nil {
			return err
		}
	}
	return nil
}

// truths are the words that kubectl takes for true and false beyond those, as YAML 1.1 has it.
var truths = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

func (c *converter) scalar(node *yaml.Node) error {
	if truth, is := truths[node.Value]; is && node.Style == 0 {
		c.JSON = strconv.AppendBool(c.JSON, truth)
		return nil
	}
	switch node.Tag {
	case "!!null":
		c.JSON = append(c.JSON, "null"...)
	case "!!int", "!!float", "!!bool":
		var value any
		err := node.Decode(&value)
		encoded, encodeErr := json.Marshal(value)
		if err != nil || encodeErr != nil {
			return c.refuse(node, "%s is not a number: put it in quotes if it is text", node.Value)
		}
		c.JSON = append(c.JSON, encoded...)
	default:
		c.text(node.Value)
	}
	return nil
}

func (c *converter) text(s string) {
	for i := range len(s) {
		if s[i] < ' ' || s[i] == '"' || s[i] == '\\' {
			encoded, _ := json.Marshal(s) // any string can be encoded
			c.JSON = append(c.JSON, encoded...)
			return
		}
	}
	c.JSON = append(append(append(c.JSON, '"'), s...), '"')
}
