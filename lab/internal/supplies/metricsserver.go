package supplies

import (
	"context"
	"path/filepath"

	"drover.dev/drover/lab/internal/run"
)

const metricsServerVersion = "0.8.1"

// MetricsServer returns the path of metrics-server.
func (c Cache) MetricsServer(ctx context.Context) (string, error) {
	const program = "sigs.k8s.io/metrics-server/cmd/metrics-server"
	dir, err := c.Ensure("metrics-server-"+metricsServerVersion, func(dir string) error {
		return run.Script(ctx, goBuild, dir, program+"@v"+metricsServerVersion, program)
	})
	return filepath.Join(dir, "metrics-server"), err
}
