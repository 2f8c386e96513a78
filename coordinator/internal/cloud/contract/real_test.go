//go:build realaccount

package contract

import (
	"cmp"
	"flag"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/coordinator/internal/cloud/drivers"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/pkg/api"
)

const contractCluster = "contract"

var (
	provider = flag.String("provider", "", "hetzner, aws or gcp")
	region   = flag.String("region", "", "where to buy")
	project  = flag.String("project", "", "the GCP project, if the credentials name none")
	endpoint = flag.String("endpoint", "", "the cloud's API, if it is not the usual one")
	cluster  = flag.String("cluster", "", "the tag of a run that was killed: only clean up after it")
)

// TestRealAccount spends money, with the credentials that the cloud's own tools would find.
func TestRealAccount(t *testing.T) {
	if *provider == "" || *region == "" {
		t.Fatal("name the cloud and the region: make contract PROVIDER=hetzner REGION=hel1")
	}
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	id := api.ClusterID(cmp.Or(*cluster, contractCluster+records.RandomID(6)))
	if !strings.HasPrefix(string(id), contractCluster) {
		t.Fatalf("%s is not the tag of a run of this suite, and may be that of a real cluster", id)
	}
	t.Logf("all that is made has the tag %s; if this run is killed, run it again with CLUSTER=%[1]s", id)
	open := func(t *testing.T) *account {
		t.Helper()
		return newAccount(ctx, t, api.Region(*region), id, func(id api.ClusterID) cloud.Driver {
			driver, err := drivers.New(api.Provider(*provider), cloud.Config{Cluster: id, WireGuardPort: wireGuard, Ambient: true, Project: *project, Endpoint: *endpoint})
			if err != nil {
				t.Fatal(err)
			}
			return driver
		})
	}
	if _, err := open(t).Regions(ctx); err != nil {
		t.Fatal(err)
	}
	for _, promise := range promises {
		if *cluster == "" && ctx.Err() == nil {
			t.Run(promise.name, func(t *testing.T) {
				a := open(t)
				defer a.cleanUp()
				promise.check(a)
			})
		}
	}
	last := open(t)
	if t.Failed() || ctx.Err() != nil {
		t.Log("waiting for the cloud's lists to show what an unanswered call may have made")
		last.cleanUp()
		time.Sleep(cloud.ReadLag)
	}
	last.cleanUp()
}
