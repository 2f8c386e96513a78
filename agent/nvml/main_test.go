//go:build cgo

package main

import (
	"errors"
	"reflect"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock"

	"drover.dev/drover/agent/internal/gpu"
)

func library(start nvml.Return, cards ...nvml.Device) *mock.Interface {
	return &mock.Interface{
		InitFunc:           func() nvml.Return { return start },
		ShutdownFunc:       func() nvml.Return { return nvml.SUCCESS },
		DeviceGetCountFunc: func() (int, nvml.Return) { return len(cards), nvml.SUCCESS },
		DeviceGetHandleByIndexFunc: func(i int) (nvml.Device, nvml.Return) {
			if cards[i] == nil {
				return nil, nvml.ERROR_GPU_IS_LOST
			}
			return cards[i], nvml.SUCCESS
		},
	}
}

func card(sensors nvml.Return) *mock.Device {
	return &mock.Device{
		GetNameFunc:             func() (string, nvml.Return) { return "NVIDIA L4", nvml.SUCCESS },
		GetUUIDFunc:             func() (string, nvml.Return) { return "GPU-1", nvml.SUCCESS },
		GetPciInfoFunc:          func() (nvml.PciInfo, nvml.Return) { return nvml.PciInfo{PciDeviceId: 0x27b810de}, nvml.SUCCESS },
		GetMemoryInfoFunc:       func() (nvml.Memory, nvml.Return) { return nvml.Memory{Total: 2000, Used: 500}, sensors },
		GetUtilizationRatesFunc: func() (nvml.Utilization, nvml.Return) { return nvml.Utilization{Gpu: 25}, sensors },
		GetTemperatureFunc:      func(nvml.TemperatureSensors) (uint32, nvml.Return) { return 61, sensors },
		GetPowerUsageFunc:       func() (uint32, nvml.Return) { return 72500, sensors },
	}
}

func TestALostCardAndMissingSensorsHideNothingElse(t *testing.T) {
	nvidia := library(nvml.SUCCESS, card(nvml.SUCCESS), nil, card(nvml.ERROR_NOT_SUPPORTED))
	got, err := read(nvidia)
	want := []gpu.Device{{
		Index: 0, UUID: "GPU-1", Name: "NVIDIA L4", PCIID: 0x27b8, MemoryBytes: new(uint64(2000)), MemoryUsedBytes: new(uint64(500)),
		Utilization: new(0.25), Celsius: new(61.0), Watts: new(72.5),
	}, {Index: 2, UUID: "GPU-1", Name: "NVIDIA L4", PCIID: 0x27b8}}
	if err != nil || !reflect.DeepEqual(got, want) || len(nvidia.ShutdownCalls()) != 1 {
		t.Errorf("got %+v, %v, want %+v", got, err, want)
	}
}

func TestAHostWithoutTheLibraryHasNoCards(t *testing.T) {
	if got, err := read(nvml.New(nvml.WithLibraryPath(t.TempDir() + "/libnvidia-ml.so.1"))); err != nil || len(got) != 0 {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestABrokenDriverIsAnError(t *testing.T) {
	if _, err := read(library(nvml.ERROR_LIB_RM_VERSION_MISMATCH)); !errors.Is(err, nvml.ERROR_LIB_RM_VERSION_MISMATCH) {
		t.Errorf("got %v", err)
	}
}
