package app_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/pkg/api"
)

func TestADryRunCountsWhatRunsAndBuysNothing(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.OnlySmall)
		r.Deploy("web", 1, "1500m")
		r.AwaitRunning(1)
		dryRun := func(objects ...json.RawMessage) string {
			plan := r.MustCall[api.Plan](http.MethodPost, "/v1/plan", api.PlanRequest{Objects: objects})
			return fmt.Sprintf("%d new, %d existing, %d unplaced in %s", len(plan.Machines), len(plan.Existing), len(plan.Unplaced), plan.Currency)
		}
		three := json.RawMessage(`{"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "web"}, "spec": {"replicas": 3,
			"template": {"spec": {"nodeSelector": {"kubernetes.io/arch": "amd64"}, "containers": [{"resources": {"requests": {"cpu": "1500m"}}}]}}}}`)
		if got := dryRun(three); got != "2 new, 1 existing, 0 unplaced in EUR" {
			t.Error(got)
		}
		limited, err := json.Marshal(rig.NewFleet(rig.OnlySmall, func(spec *api.FleetSpec) { spec.Limits.Machines = new(2) }))
		r.Must(err)
		if got := dryRun(three, limited); got != "1 new, 1 existing, 1 unplaced in EUR" {
			t.Error(got)
		}
		fleet := r.MustCall[api.Fleet](http.MethodGet, "/v1/fleets/"+string(rig.FleetName), nil)
		if len(r.Machines()) != 1 || *fleet.Spec.Limits.Machines != api.DefaultMachineLimit {
			t.Errorf("the dry run changed something: %s", r.Summary())
		}
		if offers := r.MustCall[[]api.Offer](http.MethodGet, "/v1/offers", nil); len(offers) != 1 || offers[0].InstanceType != "cx23" {
			t.Errorf("offers = %v", offers)
		}
	})
}
