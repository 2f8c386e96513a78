// Package gpu finds a host's NVIDIA cards: through NVML, and on the PCI bus where there is no driver yet.
//
// NVML needs cgo, so it lives in a helper program, and the agent stays static.
package gpu

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"time"
)

const (
	helper = "/usr/libexec/drover/drover-nvml"
	// helperTime covers a driver that has to wake eight cards.
	helperTime = 30 * time.Second
)

// Device is one card as NVML sees it. A reading that the card does not offer is nil.
type Device struct {
	Index int    `json:"index"`
	UUID  string `json:"uuid"`
	Name  string `json:"name"`
	PCIID PCIID  `json:"pciID"`

	MemoryBytes     *uint64 `json:"memoryBytes,omitempty"`
	MemoryUsedBytes *uint64 `json:"memoryUsedBytes,omitempty"`
	// Utilization is the share of the last sample period in which a kernel ran, from 0 to 1.
	Utilization *float64 `json:"utilization,omitempty"`
	Celsius     *float64 `json:"celsius,omitempty"`
	Watts       *float64 `json:"watts,omitempty"`
}

// Sample reads every card. A host without a driver has none.
func Sample(ctx context.Context) ([]Device, error) {
	if _, err := os.Stat("/dev/nvidiactl"); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, helperTime)
	defer cancel()
	cmd := exec.CommandContext(ctx, helper)
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, exit.Stderr)
	}
	var devices []Device
	if err == nil {
		err = json.Unmarshal(out, &devices)
	}
	if err != nil {
		return nil, fmt.Errorf("read the GPUs: %w", err)
	}
	return devices, nil
}

// Detect sums up the host's cards.
func Detect(ctx context.Context) Cards {
	devices, err := Sample(ctx)
	if err != nil {
		slog.Warn("going by the PCI bus", "error", err)
	}
	if len(devices) == 0 {
		devices = onBus(os.DirFS("/sys/bus/pci/devices"))
	}
	return sumUp(devices)
}
