//go:build bench

package contract

import (
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"

	"drover.dev/drover/lab/backend"
	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/lab/emulator/hetzner"
	"drover.dev/drover/pkg/api"
)

const (
	launches   = 200
	createTime = 20 * time.Second
)

func report(who string, stats emulator.Stats, took time.Duration) {
	fmt.Printf("%-28s %4d servers  %5d calls  %6.2f a machine  %4d throttled  %4.0f s\n",
		who, stats.Created, stats.Calls, float64(stats.Calls)/launches, stats.Throttled, took.Seconds())
}

// TestLaunches counts every call of a whole coordinator, from adding the account until the last server is confirmed.
// The clock is virtual, and the emulators enforce each cloud's rate limit.
func TestLaunches(t *testing.T) {
	inEach(t, 1, func(w *world, c *wire) {
		c.Inject(func(f *emulator.Faults) { f.CreateTime = createTime })
		start := time.Now()
		w.Deploy("web", launches, "1500m")
		w.Until(10*time.Minute, "every server to be confirmed", func() bool {
			confirmed := 0
			for _, m := range w.Machines() {
				if m.Server.ID != "" {
					confirmed++
				}
			}
			return confirmed == launches
		})
		if report("drover, "+string(c.Provider), c.Stats(), time.Since(start)); c.Stats().Throttled > 0 || c.Stats().Created != launches {
			w.Error("the launches did not stay within the rate limit")
		}
	}, func(s *api.FleetSpec) { s.Limits.Machines = new(launches) })
}

// TestLaunchesWithTheSDKsDefaults is the baseline: each create is followed by the SDK's own wait for its action.
func TestLaunchesWithTheSDKsDefaults(t *testing.T) {
	on(t, api.Hetzner, func(e *emulated) {
		e.inject(emulator.Faults{CreateTime: createTime})
		client := hcloud.NewClient(hcloud.WithToken(hetzner.Token), hcloud.WithEndpoint(e.cloud.request().Endpoint),
			hcloud.WithHTTPClient(&http.Client{Transport: backend.InProcess{Handler: e.cloud.Emulated}}))
		start := time.Now()
		var all sync.WaitGroup
		for i := range launches {
			all.Go(func() {
				made, _, err := client.Server.Create(e.ctx, hcloud.ServerCreateOpts{
					Name: fmt.Sprint("server-", i), ServerType: &hcloud.ServerType{Name: "cx23"}, Image: &hcloud.Image{ID: 1}, Location: &hcloud.Location{Name: "hel1"},
				})
				if err == nil {
					_ = client.Action.WaitFor(e.ctx, made.Action) // it gives up when it stays throttled
				}
			})
		}
		all.Wait()
		report("hcloud-go's defaults", e.cloud.Stats(), time.Since(start))
		// The clean-up needs calls, and none are left.
		time.Sleep(time.Hour)
		for _, server := range e.cloud.Servers() {
			e.must(e.cloud.Destroy(e.ctx, server.ID))
		}
	})
}
