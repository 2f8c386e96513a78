package overview_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/pkg/api"
)

func TestTheOverviewFollowsCostAndCapacity(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.OnlySmall, rig.QuickScaleDown)
		r.Deploy("web", 2, "1500m")
		r.AwaitRunning(2)
		r.Pass(20 * time.Minute)
		overview := r.MustCall[api.Overview](http.MethodGet, "/v1/overview?period=7d", nil)
		if overview.Requested.CPU != 3000 || overview.Allocatable.CPU != 3800 || len(overview.Decisions) != 2 {
			r.Errorf("with two machines: %+v", overview)
		}
		r.Scale("web", 1)
		r.Pass(20 * time.Minute)
		revision := r.Store.State().Revision()
		r.Pass(20 * time.Minute)
		if r.Store.State().Revision() != revision {
			r.Error("a steady cost was written again")
		}
		var costs []float64
		for _, point := range r.MustCall[api.Overview](http.MethodGet, "/v1/overview?period=2h", nil).Costs {
			costs = append(costs, point.ByProvider[api.Hetzner].Float())
		}
		if want := []float64{0.02, 0.01, 0.01}; !slices.Equal(costs, want) {
			r.Errorf("costs = %v, want %v", costs, want)
		}
		for _, period := range []string{"90d", "soon"} {
			if _, err := r.Call[api.Overview](http.MethodGet, "/v1/overview?period="+period, nil); api.StatusOf(err) != http.StatusUnprocessableEntity {
				r.Errorf("the period %s: %v", period, err)
			}
		}
	})
}
