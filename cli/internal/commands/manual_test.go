package commands_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"drover.dev/drover/cli/internal/commands"
	"drover.dev/drover/pkg/documents"
	"drover.dev/drover/pkg/whatif"
)

// manual returns the text of each page by its path.
func manual(t *testing.T) map[string]string {
	t.Helper()
	paths, _ := filepath.Glob("../../../docs/*.md")
	pages := map[string]string{}
	for _, path := range append(paths, "../../../README.md", "../../../CHANGELOG.md") {
		text, err := os.ReadFile(path) //nolint:gosec // the checkout's own
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(text)
	}
	return pages
}

var (
	// A command stands on a line of its own, where it is whole, or in a sentence, where it may lack its arguments.
	commandLine   = regexp.MustCompile(`(?m)(?:^ *(?:\$ |[A-Z_]+=\S+ )?|&& |\| )drover ([a-z-](?:[^\n#|>&<\\]|\\\n)+)`)
	commandInText = regexp.MustCompile("`drover ([^`|>]+)")
	word          = regexp.MustCompile(`'[^']*'|"[^"]*"|[^\s\\\[\]]+`)
)

func checkCommand(line string, whole bool) error {
	cmd, args, err := commands.Root().Find(word.FindAllString(line, -1))
	if err != nil {
		return err
	}
	if !whole {
		// A flag in a sentence may lack its value.
		args = append(args, "0")
	}
	if err := cmd.ParseFlags(args); err != nil {
		return err
	}
	if rest := cmd.Flags().Args(); whole || cmd.HasSubCommands() && len(rest) > 1 {
		if !whole {
			rest = rest[:len(rest)-1]
		}
		return cmd.ValidateArgs(rest)
	}
	return nil
}

func TestTheManualsCommandsExist(t *testing.T) {
	checked := 0
	for path, text := range manual(t) {
		for _, pattern := range []*regexp.Regexp{commandLine, commandInText} {
			for _, match := range pattern.FindAllStringSubmatch(text, -1) {
				// cobra adds this command as it runs.
				if strings.HasPrefix(match[1], "completion") {
					continue
				}
				checked++
				if err := checkCommand(match[1], pattern == commandLine); err != nil {
					t.Errorf("%s: drover %s: %v", filepath.Base(path), match[1], err)
				}
			}
		}
	}
	if checked < 100 {
		t.Errorf("only %d commands were found", checked)
	}
}

var objectStart = regexp.MustCompile(`^( *)(apiVersion: drover\.dev/v1|spec:)$`)

// objectsIn returns the Fleets and Settings on a page. A bare spec is made a Fleet's.
func objectsIn(text string) (objects []string) {
	for lines := strings.Split(text, "\n"); len(lines) > 0; lines = lines[1:] {
		start := objectStart.FindStringSubmatch(lines[0])
		if start == nil {
			continue
		}
		var object string
		for ; !slices.Contains([]string{"", "```", "END"}, strings.TrimSpace(lines[0])); lines = lines[1:] {
			object += strings.TrimPrefix(lines[0], start[1]) + "\n"
		}
		switch {
		case start[2] != "spec:":
		case strings.Contains(object, "    metadata:"):
			continue // a workload's
		case strings.Contains(object, "\n  account:"):
			object = "apiVersion: drover.dev/v1\nkind: Fleet\nmetadata: {name: example}\n" + object
		default:
			object = "apiVersion: drover.dev/v1\nkind: Fleet\nmetadata: {name: example}\n" + object + "  account: main\n  regions: [hel1]\n"
		}
		objects = append(objects, object)
	}
	return objects
}

func TestTheManualsFleetsAndSettingsAreValid(t *testing.T) {
	checked := 0
	for path, text := range manual(t) {
		for _, object := range objectsIn(text) {
			checked++
			docs, err := documents.Read([]string{"-"}, strings.NewReader(object))
			if err == nil {
				_, _, err = whatif.Ours(docs[0])
			}
			if err != nil {
				t.Errorf("%s: %v in\n%s", filepath.Base(path), err, object)
			}
		}
	}
	if checked < 15 {
		t.Errorf("only %d objects were found", checked)
	}
}

var (
	link        = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func checkLink(target, anchor string) error {
	if _, err := os.Stat(target); err != nil || anchor == "" {
		return err
	}
	text, err := os.ReadFile(target) //nolint:gosec // the checkout's own
	if err != nil || slices.ContainsFunc(heading.FindAllStringSubmatch(string(text), -1), func(title []string) bool {
		return strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == anchor
	}) {
		return err
	}
	return fmt.Errorf("%s has no heading %s", target, anchor)
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	for path, text := range manual(t) {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target := path
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			if err := checkLink(target, match[2]); err != nil {
				t.Errorf("%s: %v", filepath.Base(path), err)
			}
		}
	}
}
