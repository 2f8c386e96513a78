package formats

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const storePackage = "drover.dev/drover/coordinator/internal/store"

// storedFields lists every field of every table as "table.path type". It reads the source, because a table is a
// constant in any package, and most of their types are private.
func storedFields(t *testing.T) (fields []string) {
	t.Helper()
	const format = `{{.ImportPath}}|{{.Export}}|{{.Dir}}|{{join .Imports " "}}|{{join .GoFiles " "}}`
	list := exec.CommandContext(t.Context(), "go", "list", "-export", "-deps", "-f", format, "drover.dev/drover/coordinator")
	// As `make build` does, so that the cloud SDKs are not compiled once more.
	list.Env = append(os.Environ(), "CGO_ENABLED=0")
	listed, err := list.Output()
	must(t, err)
	exports, files := map[string]string{}, token.NewFileSet()
	config := types.Config{IgnoreFuncBodies: true, Importer: importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })}
	// A package comes after all that it imports.
	for line := range strings.Lines(string(listed)) {
		columns := strings.Split(line, "|")
		if exports[columns[0]] = columns[1]; !slices.Contains(strings.Fields(columns[3]), storePackage) {
			continue
		}
		var parsed []*ast.File
		for name := range strings.FieldsSeq(columns[4]) {
			file, err := parser.ParseFile(files, filepath.Join(columns[2], name), nil, parser.SkipObjectResolution)
			must(t, err)
			parsed = append(parsed, file)
		}
		checked, err := config.Check(columns[0], files, parsed, nil)
		must(t, err)
		for _, name := range checked.Scope().Names() {
			if table, ok := checked.Scope().Lookup(name).(*types.Const); ok && strings.HasPrefix(table.Type().String(), storePackage+".Table[") {
				fields = append(fields, fieldsOf(constant.StringVal(table.Val()), table.Type().(*types.Named).TypeArgs().At(1), nil)...)
			}
		}
	}
	slices.Sort(fields)
	return fields
}

// fieldsOf follows encoding/json. within holds the types that enclose t, so that one that contains itself ends.
func fieldsOf(path string, t types.Type, within []types.Type) (fields []string) {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		return fieldsOf(path, pointer.Elem(), within)
	}
	methods := types.NewMethodSet(types.NewPointer(t))
	if slices.Contains(within, t) || methods.Lookup(nil, "MarshalJSON") != nil || methods.Lookup(nil, "MarshalText") != nil {
		return []string{path + " " + types.TypeString(t, (*types.Package).Name)}
	}
	switch shape := t.Underlying().(type) {
	case *types.Slice:
		return fieldsOf(path+"[]", shape.Elem(), append(within, t))
	case *types.Map:
		return fieldsOf(path+"{}", shape.Elem(), append(within, t))
	case *types.Struct:
		for i := range shape.NumFields() {
			field := shape.Field(i)
			switch name, _, _ := strings.Cut(reflect.StructTag(shape.Tag(i)).Get("json"), ","); {
			case field.Embedded() && name == "":
				fields = append(fields, fieldsOf(path, field.Type(), append(within, t))...)
			case field.Exported() && name != "-":
				fields = append(fields, fieldsOf(path+"."+cmp.Or(name, field.Name()), field.Type(), append(within, t))...)
			}
		}
		return fields
	}
	return []string{fmt.Sprint(path, " ", t.Underlying())}
}

func TestEveryFieldThatWasEverStoredStillDecodes(t *testing.T) {
	now := storedFields(t)
	if *update {
		path := filepath.Join(currentFixture, "fields.txt")
		old, _ := os.ReadFile(path) // there is none for a new format
		all := slices.Concat(now, strings.FieldsFunc(string(old), func(r rune) bool { return r == '\n' }))
		slices.Sort(all)
		must(t, os.WriteFile(path, []byte(strings.Join(slices.Compact(all), "\n")+"\n"), 0o644))
	}
	for _, fixture := range fixtures(t) {
		for field := range strings.Lines(string(read(t, fixture, "fields.txt"))) {
			if field = strings.TrimSpace(field); !slices.Contains(now, field) {
				t.Errorf("%s stores %s, which this build would drop or misread: keep the field and its type", fixture, field)
			}
		}
	}
}
