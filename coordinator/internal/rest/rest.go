// Package rest is the frame of the operator's API: its encoding, its errors and its OpenAPI document.
package rest

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"net/netip"
	"reflect"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"k8s.io/apimachinery/pkg/api/resource"

	"drover.dev/drover/coordinator/internal/web"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/version"
)

// useOurErrors makes huma's own refusals look like ours. huma offers only this global for it.
var useOurErrors = sync.OnceFunc(func() {
	huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
		refusal := &api.Error{Status: status, Message: message}
		for _, cause := range causes {
			detail, ok := errors.AsType[*huma.ErrorDetail](cause)
			if !ok {
				continue
			}
			if detail.Location != "body" {
				refusal.Problems.Add(detail.Location, "%s", detail.Message)
				continue
			}
			// huma has flattened the Problems of api.Decode into text.
			for line := range strings.Lines(detail.Message) {
				field, problem, named := strings.Cut(strings.TrimSpace(line), ": ")
				if !named || strings.Contains(field, " ") {
					field, problem = "", strings.TrimSpace(line)
				}
				refusal.Problems.Add(field, "%s", problem)
			}
		}
		return refusal
	}
})

// New returns an API on a mux, which also serves /openapi.json.
func New(mux *http.ServeMux) huma.API {
	useOurErrors()
	config := huma.DefaultConfig("Drover", version.Version)
	config.CreateHooks, config.DocsPath, config.SchemasPath = nil, "", ""
	strict := huma.Format{Marshal: huma.DefaultJSONFormat.Marshal, Unmarshal: api.Decode}
	config.Formats = maps.Clone(config.Formats)
	config.Formats["application/json"], config.Formats["json"] = strict, strict
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	schemas := config.Components.Schemas
	schemas.RegisterTypeAlias(reflect.TypeFor[api.Money](), reflect.TypeFor[float64]())
	for _, t := range []reflect.Type{reflect.TypeFor[api.Duration](), reflect.TypeFor[resource.Quantity](), reflect.TypeFor[netip.Addr]()} {
		schemas.RegisterTypeAlias(t, reflect.TypeFor[string]())
	}
	return humago.New(mux, config)
}

// Route names an operation.
type Route struct {
	ID, Method, Path, Summary string
	// ReadOnly marks an operation that changes nothing though it is no GET, so that viewers may call it.
	ReadOnly bool
	// AdminOnly keeps a GET from viewers.
	AdminOnly bool
	// MaxBody replaces web.MaxBody.
	MaxBody int64
}

// Effect is what a request does, as far as access to it goes.
type Effect string

// The effects. An operation's is in the OpenAPI document, if its method does not tell it.
const (
	Reads        Effect = "reads"
	ReadsSecrets Effect = "reads-secrets"
	Writes       Effect = "writes"

	effectField = "x-effect"
)

// EffectOf returns the effect of a request to the API on a mux.
func EffectOf(a huma.API, mux *http.ServeMux, r *http.Request) Effect {
	_, pattern := mux.Handler(r)
	method, path, _ := strings.Cut(pattern, " ")
	if item := a.OpenAPI().Paths[path]; item != nil {
		for _, operation := range []*huma.Operation{item.Get, item.Post, item.Put} {
			if operation != nil && operation.Method == method {
				if effect, stated := operation.Extensions[effectField].(Effect); stated {
					return effect
				}
			}
		}
	}
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		return Reads
	}
	return Writes
}

func (r Route) extensions() map[string]any {
	switch {
	case r.AdminOnly:
		return map[string]any{effectField: ReadsSecrets}
	case r.ReadOnly:
		return map[string]any{effectField: Reads}
	}
	return nil
}

// None is the input of an operation that takes nothing.
type None struct{}

type reply[T any] struct {
	Body T
}

// Handle registers an operation. In holds its parameters and Body in huma's style.
func Handle[In, Out any](a huma.API, route Route, handle func(context.Context, *In) (Out, error)) {
	huma.Register(a, huma.Operation{
		OperationID: route.ID, Method: route.Method, Path: route.Path, Summary: route.Summary, Extensions: route.extensions(),
		MaxBodyBytes: cmp.Or(route.MaxBody, web.MaxBody), BodyReadTimeout: web.BodyTime,
		// The objects validate themselves, with a remedy in each message.
		SkipValidateBody: true,
	}, func(ctx context.Context, in *In) (*reply[Out], error) {
		out, err := handle(ctx, in)
		if err != nil {
			return nil, web.Refusal(err)
		}
		return &reply[Out]{Body: out}, nil
	})
}
