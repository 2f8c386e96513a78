package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	kjson "sigs.k8s.io/json"
)

// MaxNesting is how deep the JSON of a request may nest. The deepest Kubernetes objects reach about 15.
const MaxNesting = 64

// CheckNesting refuses JSON that nests deeper than MaxNesting, before anything is built of it.
func CheckNesting(data []byte) error {
	depth, inText := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case inText && c == '\\':
			i++
		case c == '"':
			inText = !inText
		case !inText && (c == '{' || c == '['):
			if depth++; depth > MaxNesting {
				return Invalid("", "the document nests deeper than %d levels, which is the limit", MaxNesting)
			}
		case !inText && (c == '}' || c == ']'):
			depth--
		}
	}
	return nil
}

// Decode reads JSON into an object. A misspelt, repeated or mistyped field is reported as Problems, never passed over.
func Decode(data []byte, into any) error {
	if err := CheckNesting(data); err != nil {
		return err
	}
	strict, err := kjson.UnmarshalStrict(data, into)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return Invalid(documentPath(mistyped.Field), "%s does not fit here: write %s", mistyped.Value, describe(mistyped.Type))
	}
	if err != nil {
		return Invalid("", "%v", err)
	}
	var p Problems
	for _, err := range strict {
		field, ok := errors.AsType[kjson.FieldError](err)
		if !ok {
			return fmt.Errorf("decode: %w", err)
		}
		path := strings.Split(field.FieldPath(), ".")
		known := fieldNames(reflect.TypeOf(into), path[:len(path)-1])
		if len(known) == 0 || slices.Contains(known, path[len(path)-1]) {
			p.Add(field.FieldPath(), "given twice: keep one")
		} else {
			p.Add(field.FieldPath(), "unknown field: use one of %s", strings.Join(known, ", "))
		}
	}
	return p.Err()
}

// documentPath drops the names of embedded Go structs, which the decoder reports but no file contains.
func documentPath(path string) string {
	embedded := func(step string) bool { return step != "" && step[0] >= 'A' && step[0] <= 'Z' }
	return strings.Join(slices.DeleteFunc(strings.Split(path, "."), embedded), ".")
}

func describe(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[Duration]():
		return "a duration such as 30s, 10m, 2h or 7d"
	case t == reflect.TypeFor[Money]():
		return "an amount such as 2.50"
	case t.Kind() == reflect.Pointer:
		return describe(t.Elem())
	case t.Kind() == reflect.String:
		return "text, in quotes if it looks like a number or a truth value"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Slice:
		return "a list, such as [a, b]"
	case t.Kind() == reflect.Map || t.Kind() == reflect.Struct:
		return "keys and values"
	case t.Kind() == reflect.Float64:
		return "a number"
	}
	return "a whole number"
}

// fieldNames lists the JSON fields of the struct found at a path.
func fieldNames(t reflect.Type, path []string) []string {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	var names []string
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "" || name == "-" {
			continue
		}
		if len(path) > 0 {
			if step, _, _ := strings.Cut(path[0], "["); step == name {
				return fieldNames(field.Type, path[1:])
			}
			continue
		}
		names = append(names, name)
	}
	return names
}
