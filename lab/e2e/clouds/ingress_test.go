//go:build real

package clouds_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"
	"time"

	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

var client = &http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

func get(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err == nil && (response.StatusCode != http.StatusOK || len(page) == 0) {
		err = fmt.Errorf("%s: %q", response.Status, page)
	}
	return err
}

// load sends twenty requests a second, each on a new connection, until it is stopped or the test ends.
func load(t *testing.T, url string) (stop func() (sent int, failures error)) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var sent int
	var failures error
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ; wake.Sleep(ctx, 50*time.Millisecond); sent++ {
			if err := get(t.Context(), url); err != nil {
				failures = errors.Join(failures, fmt.Errorf("%s: %w", time.Now().Format(time.StampMilli), err))
			}
		}
	}()
	return func() (int, error) {
		cancel()
		<-done
		return sent, failures
	}
}

// awaitBalanced waits until the cluster has so many machines, all behind the load balancer and none of them among the old.
func awaitBalanced(t *testing.T, count int, old ...api.Machine) (machines []api.Machine) {
	t.Helper()
	labtest.Eventually(t, 3*time.Minute, func() error {
		machines = slices.DeleteFunc(bought(t), func(m api.Machine) bool { return m.Provider != api.Hetzner })
		for _, m := range machines {
			if m.Phase != api.Ready || len(m.Balancers) == 0 || slices.ContainsFunc(old, func(o api.Machine) bool { return o.ID == m.ID }) {
				return fmt.Errorf("%s is still %s, behind %v", m.Name, m.Phase, m.Balancers)
			}
		}
		if len(machines) != count {
			return fmt.Errorf("%d machines, want %d", len(machines), count)
		}
		return nil
	})
	t.Logf("%s: %d machines", time.Now().Format(time.StampMilli), count)
	return machines
}

const budget = `
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}
`

// filler takes what two web pods leave of a small machine.
const filler = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: filler}
spec:
  selector: {matchLabels: {app: filler}}
  template:
    metadata: {labels: {app: filler}}
    spec:
      nodeSelector: {cfke.io/provider: hetzner}
      terminationGracePeriodSeconds: 0
      containers:
        - {name: filler, image: registry.lab.test/busybox:latest, command: [sleep, 1h], resources: {requests: {cpu: 1750m}}}
`

func TestEveryRequestSucceedsAcrossAScaleUpAConsolidationAndAnUpdate(t *testing.T) {
	applyFleet(t, api.Hetzner, "instanceTypes: [cx23]")
	deploy(t, api.Hetzner, 1, "100m")
	lab.Feed(t, "kubectl apply -f -; kubectl rollout status deployment hetzner --timeout 3m", budget)
	awaitBalanced(t, 1)
	url := lab.Sh(t, "drover-lab balancer hetzner --port 30080")
	labtest.Eventually(t, time.Minute, func() error { return get(t.Context(), url) })
	stop := load(t, url)

	// With the first machine full, the second web pod gets one of its own.
	lab.Feed(t, "kubectl apply -f -; kubectl rollout status deployment filler --timeout 3m", filler)
	lab.Sh(t, "kubectl scale deployment hetzner --replicas 2; kubectl rollout status deployment hetzner --timeout 3m")
	awaitBalanced(t, 2)

	lab.Sh(t, "kubectl delete deployment filler")
	old := awaitBalanced(t, 1)

	lab.Sh(t, "drover fleets update hetzner --image ubuntu-22.04 --yes --no-wait")
	awaitBalanced(t, 1, old...)

	sent, failures := stop()
	if t.Logf("%d requests", sent); failures != nil || sent < 100 {
		t.Errorf("of %d requests, these failed:\n%v", sent, failures)
	}
}
