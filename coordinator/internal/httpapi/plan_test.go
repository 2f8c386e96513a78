package httpapi_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"drover.dev/drover/coordinator/internal/app"
	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/lab/imagestest"
	"drover.dev/drover/pkg/api"
)

func TestAViewersPlanAsksNoRegistry(t *testing.T) {
	var calls atomic.Int32
	registry := imagestest.New()
	registry.Push(t, "registry.invalid/arm", "arm64")
	registry.Before = func(http.ResponseWriter, *http.Request) bool { calls.Add(1); return false }
	pod := json.RawMessage(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "app"}, "spec": {"imagePullSecrets": [{"name": "login"}],
		"containers": [{"image": "registry.invalid/arm", "resources": {"requests": {"cpu": "1"}}}]}}`)
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet()
		viewer := r.MustCall[api.IssuedToken](http.MethodPost, "/v1/access-tokens", api.AccessTokenSpec{Name: "viewer"}).Token
		planAs := func(token string) api.Plan {
			calls.Store(0)
			plan, err := r.As[api.Plan](r.Context(), rig.Caller{Token: token}, http.MethodPost, "/v1/plan", api.PlanRequest{Objects: []json.RawMessage{pod}})
			r.Must(err)
			r.Pass(time.Minute)
			return plan
		}
		if plan := planAs(viewer); calls.Load() > 0 || plan.Machines[0].Arch != api.AMD64 || !strings.Contains(plan.Notes[0].Reason, "admin") {
			r.Errorf("%d calls, and %+v", calls.Load(), plan)
		}
		if plan := planAs(r.Token); calls.Load() == 0 || plan.Machines[0].Arch != api.ARM64 {
			r.Errorf("for an admin, %d calls, and %+v", calls.Load(), plan)
		}
		r.Pass(15 * time.Minute)
		if plan := planAs(viewer); calls.Load() > 0 || plan.Machines[0].Arch != api.ARM64 {
			r.Errorf("want an old answer used and not renewed: %d calls, and %+v", calls.Load(), plan)
		}
	}, func(r *rig.Rig) { r.EditEdges = func(e *app.Edges) { e.Registries = registry } })
}
