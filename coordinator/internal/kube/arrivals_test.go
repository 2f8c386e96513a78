package kube

import (
	"testing"
	"time"
)

func TestHowLongABurstMustBeQuiet(t *testing.T) {
	const ms = time.Millisecond
	for _, tc := range []struct {
		name             string
		count, pods      int32
		gap, least, most time.Duration
	}{
		{"a lone pod", 1, 1, 0, 51 * ms, 100 * ms},
		{"lone pods, one after another", 30, 1, 700 * ms, 51 * ms, 150 * ms},
		{"a controller's pods", 30, 1, 50 * ms, 500 * ms, time.Second},
		{"workloads through a slow API server", 30, 5, 700 * ms, 701 * ms, time.Second},
		{"workloads now and then", 30, 5, 5 * time.Second, 51 * ms, 100 * ms},
	} {
		var v View
		now := time.Unix(1e9, 0)
		for range tc.count {
			now = now.Add(tc.gap)
			v.arrivals.note(now, tc.pods)
		}
		if quiet := v.QuietAt().Sub(now); quiet < tc.least || quiet > tc.most {
			t.Errorf("%s: %s, want %s to %s", tc.name, quiet, tc.least, tc.most)
		}
	}
}
