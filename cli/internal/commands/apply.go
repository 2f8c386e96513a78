package commands

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/documents"
	"drover.dev/drover/pkg/whatif"
)

// applied is what `drover apply` did to one object.
type applied struct {
	Kind api.Kind `json:"kind"`
	Name string   `json:"name,omitempty"`
}

// wanted is an object from a file: a Fleet or the Settings.
type wanted struct {
	doc      documents.Document
	fleet    *api.Fleet
	settings *api.Settings
}

func applyCommand() *cobra.Command {
	var paths []string
	cmd := &cobra.Command{
		Use: "apply -f FILE", Short: "Create or change Fleets and Settings", Args: cobra.NoArgs,
		RunE: online(func(ctx context.Context, c *call) error {
			if len(paths) == 0 {
				return errors.New("nothing to apply: pass -f with a file, a directory, or - for standard input")
			}
			objects, err := readWanted(paths, c)
			if err != nil {
				return err
			}
			done, err := apply(ctx, c, objects)
			outcome := "applied"
			if c.flag("dry-run") {
				outcome = "would be applied"
			}
			return errors.Join(err, c.result(done, func(p *show.Page, done []applied) {
				for _, a := range done {
					p.Line("%s %s", strings.TrimSpace(string(a.Kind)+" "+a.Name), outcome)
				}
			}))
		}),
	}
	cmd.Flags().StringArrayVarP(&paths, "filename", "f", nil, "a YAML or JSON file, a directory of them, or - for standard input")
	cmd.Flags().Bool("dry-run", false, "check each object against the coordinator and the cloud, and store nothing")
	return cmd
}

// readWanted checks every object before any is sent, so that a slip in the last does not leave half of them applied.
func readWanted(paths []string, c *call) ([]wanted, error) {
	docs, err := documents.Read(paths, c.cmd.InOrStdin())
	if err != nil {
		return nil, err
	}
	if len(docs) == 0 {
		return nil, errors.New("the input holds no objects: write a Fleet, as in docs/fleets.md")
	}
	var objects []wanted
	for _, doc := range docs {
		object := wanted{doc: doc}
		if object.fleet, object.settings, err = whatif.Ours(doc); err != nil {
			return nil, doc.Blame(err)
		}
		if object.settings != nil {
			// A Fleet may need the exchange rate that the Settings bring.
			objects = slices.Insert(objects, 0, object)
		} else {
			objects = append(objects, object)
		}
	}
	return objects, nil
}

func apply(ctx context.Context, c *call, objects []wanted) ([]applied, error) {
	done, sendFleet, sendSettings := []applied{}, c.ApplyFleet, c.ApplySettings
	if c.flag("dry-run") {
		sendFleet, sendSettings = c.CheckFleet, c.CheckSettings
	}
	for _, object := range objects {
		var err error
		outcome := applied{Kind: api.KindSettings}
		if object.fleet != nil {
			outcome = applied{Kind: api.KindFleet, Name: string(object.fleet.Metadata.Name)}
			_, err = sendFleet(ctx, *object.fleet)
		} else {
			_, err = sendSettings(ctx, *object.settings)
		}
		if err != nil {
			return done, object.doc.Blame(err)
		}
		done = append(done, outcome)
	}
	return done, nil
}
