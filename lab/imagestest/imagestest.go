// Package imagestest is an image registry for tests.
package imagestest

import (
	"io"
	"log"
	"net/http"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"drover.dev/drover/lab/backend"
)

// Registry answers for every host, and opens no connection.
type Registry struct {
	// Before, if set, sees each request first, and reports whether it has answered it.
	Before func(http.ResponseWriter, *http.Request) bool

	handler http.Handler
}

// New returns an empty registry.
func New() *Registry {
	return &Registry{handler: registry.New(registry.Logger(log.New(io.Discard, "", 0)))}
}

func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if r.Before == nil || !r.Before(w, request) {
		r.handler.ServeHTTP(w, request)
	}
}

// RoundTrip implements http.RoundTripper.
func (r *Registry) RoundTrip(request *http.Request) (*http.Response, error) {
	return backend.InProcess{Handler: r}.RoundTrip(request)
}

// Push stores a Linux image: a plain one for one architecture, and an index for several.
func (r *Registry) Push(tb testing.TB, image string, archs ...string) {
	tb.Helper()
	var pushed remote.Taggable
	var index v1.ImageIndex = empty.Index
	for _, arch := range archs {
		one, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: arch})
		if err != nil {
			tb.Fatal(err)
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: one, Platform: &v1.Platform{OS: "linux", Architecture: arch}})
		if pushed = one; len(archs) > 1 {
			pushed = index
		}
	}
	ref, err := name.ParseReference(image)
	if err == nil {
		err = remote.Push(ref, pushed, remote.WithTransport(&Registry{handler: r.handler}))
	}
	if err != nil {
		tb.Fatal(err)
	}
}
