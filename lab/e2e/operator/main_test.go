//go:build real

// Package operator_test checks what operators see and script, against real machines: the dashboard in Chromium, the
// metrics in Prometheus, the provider in OpenTofu, and the manual's curl examples.
package operator_test

import (
	"os"
	"strings"
	"testing"

	"drover.dev/drover/lab/internal/demo"
	"drover.dev/drover/lab/internal/supplies"
	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
)

var lab *labtest.Lab

func TestMain(m *testing.M) { labtest.Main(m, &lab, remote.Options{}) }

func cache(t *testing.T) supplies.Cache {
	t.Helper()
	return labtest.Must(supplies.Default(os.Stderr))(t)
}

// worker makes sure that one machine runs the demo's pod, and returns its name.
func worker(t *testing.T) string {
	t.Helper()
	lab.Feed(t, "kubectl apply -f - && kubectl rollout status deployment web --timeout 3m", strings.Replace(demo.Workload, "replicas: 2", "replicas: 1", 1))
	return lab.Sh(t, "kubectl get pods -l app=web -o jsonpath='{.items[0].spec.nodeName}'")
}
