package httpapi

import (
	"context"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/sse"

	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/wake"
)

// Change says that a list or a status may read differently now.
type Change struct {
	Revision store.Revision `json:"revision"`
}

func (s *Service) registerChanges(a huma.API) {
	operation := huma.Operation{
		OperationID: "watchChanges", Method: http.MethodGet, Path: "/v1/changes",
		Summary: "Get an event at once, after each change, and every few seconds",
	}
	sse.Register(a, operation, map[string]any{"message": Change{}}, func(ctx context.Context, _ *rest.None, send sse.Sender) {
		ctx, hangUp := context.WithCancel(ctx)
		defer hangUp()
		wake.Loop(ctx, 5*time.Second, func(ctx context.Context) {
			if send.Data(Change{Revision: s.Store.State().Revision()}) != nil {
				hangUp()
			}
			wake.Sleep(ctx, 100*time.Millisecond)
		}, &s.Store.Changed, &s.Presence.Changed, &s.View.NodesChanged, &s.View.PodsChanged)
	})
}
