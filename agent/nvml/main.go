//go:build cgo

// Command drover-nvml prints the host's NVIDIA cards as JSON, for the agent. It loads the driver's library only as it
// runs, and prints an empty list on a host without one.
package main

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"drover.dev/drover/agent/internal/gpu"
)

func main() {
	devices, err := read(nvml.New())
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(devices)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func read(library nvml.Interface) ([]gpu.Device, error) {
	devices := []gpu.Device{}
	switch result := library.Init(); result {
	case nvml.SUCCESS:
	case nvml.ERROR_LIBRARY_NOT_FOUND, nvml.ERROR_DRIVER_NOT_LOADED:
		return devices, nil
	default:
		return nil, fmt.Errorf("start NVML: %w", result)
	}
	defer func() { _ = library.Shutdown() }()
	count, result := library.DeviceGetCount()
	if result != nvml.SUCCESS {
		return nil, fmt.Errorf("count the cards: %w", result)
	}
	for index := range count {
		// A card that has fallen off the bus must not hide the others.
		if card, result := library.DeviceGetHandleByIndex(index); result == nvml.SUCCESS {
			devices = append(devices, describe(index, card))
		}
	}
	return devices, nil
}

func describe(index int, card nvml.Device) gpu.Device {
	d := gpu.Device{Index: index}
	d.Name, _ = card.GetName()
	d.UUID, _ = card.GetUUID()
	if pci, result := card.GetPciInfo(); result == nvml.SUCCESS {
		d.PCIID = gpu.PCIID(pci.PciDeviceId >> 16)
	}
	if memory, result := card.GetMemoryInfo(); result == nvml.SUCCESS {
		d.MemoryBytes, d.MemoryUsedBytes = &memory.Total, &memory.Used
	}
	if percent, result := card.GetUtilizationRates(); result == nvml.SUCCESS {
		d.Utilization = new(float64(percent.Gpu) / 100)
	}
	if degrees, result := card.GetTemperature(nvml.TEMPERATURE_GPU); result == nvml.SUCCESS {
		d.Celsius = new(float64(degrees))
	}
	if milliwatts, result := card.GetPowerUsage(); result == nvml.SUCCESS {
		d.Watts = new(float64(milliwatts) / 1000)
	}
	return d
}
