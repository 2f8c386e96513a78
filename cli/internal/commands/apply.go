package commands

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"drover.dev/drover/cli/internal/show"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/documents"
)

// applied is what `drover apply` did to one object.
type applied struct {
	Kind api.Kind `json:"kind"`
	Name string   `json:"name,omitempty"`
}

// wanted is an object from a file: a Fleet or the Settings.
type wanted struct {
	source   string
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
			return errors.Join(err, result(c, done, func(p *show.Page, done []applied) {
				for _, a := range done {
					p.Line("%s applied", strings.TrimSpace(string(a.Kind)+" "+a.Name))
				}
			}))
		}),
	}
	cmd.Flags().StringArrayVarP(&paths, "filename", "f", nil, "a YAML or JSON file, a directory of them, or - for standard input")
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
		object, err := decodeWanted(doc)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", doc.Source, err)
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

func decodeWanted(doc documents.Document) (wanted, error) {
	object := wanted{source: doc.Source}
	var header api.TypeMeta
	_ = json.Unmarshal(doc.JSON, &header) // without a kind, the last case explains
	switch header.Kind {
	case api.KindFleet:
		object.fleet = &api.Fleet{}
		if err := api.Decode(doc.JSON, object.fleet); err != nil {
			return object, err
		}
		checked := *object.fleet
		checked.Default()
		return object, checked.Validate()
	case api.KindSettings:
		object.settings = &api.Settings{}
		if err := api.Decode(doc.JSON, object.settings); err != nil {
			return object, err
		}
		return object, object.settings.Validate()
	}
	return object, api.Invalid("kind", "%q is not Drover's: use Fleet or Settings, and give Kubernetes' own objects to kubectl", header.Kind)
}

func apply(ctx context.Context, c *call, objects []wanted) ([]applied, error) {
	done := []applied{}
	for _, object := range objects {
		var err error
		outcome := applied{Kind: api.KindSettings}
		if object.fleet != nil {
			outcome = applied{Kind: api.KindFleet, Name: string(object.fleet.Metadata.Name)}
			_, err = c.ApplyFleet(ctx, *object.fleet)
		} else {
			_, err = c.ApplySettings(ctx, *object.settings)
		}
		if err != nil {
			return done, fmt.Errorf("%s: %w", object.source, err)
		}
		done = append(done, outcome)
	}
	return done, nil
}
