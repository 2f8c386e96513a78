package hardware

import (
	"context"

	"drover.dev/drover/agent/internal/gpu"
	"drover.dev/drover/pkg/api"
)

// GPUs describes the host's NVIDIA cards as a node's labels do.
func GPUs(ctx context.Context) api.GPUs {
	found := gpu.Detect(ctx)
	return api.GPUs{Count: found.Count, Model: found.Model, Memory: api.MiB(found.MemoryGiB) << 10}
}
