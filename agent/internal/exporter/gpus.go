package exporter

import (
	"context"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"

	"drover.dev/drover/agent/internal/gpu"
)

func gpuDesc(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("drover_gpu_"+name, help, []string{"gpu", "uuid", "model"}, nil)
}

var (
	gpuBusy        = gpuDesc("busy_ratio", "The share of time in which a kernel ran.")
	gpuMemory      = gpuDesc("memory_bytes", "The card's memory.")
	gpuMemoryUsed  = gpuDesc("memory_used_bytes", "The card's memory in use, with what the driver reserves.")
	gpuTemperature = gpuDesc("temperature_celsius", "The card's temperature.")
	gpuPower       = gpuDesc("power_watts", "The card's power draw.")
	gpuUp          = prometheus.NewDesc("drover_gpu_scrape_success", "Whether the GPUs, if there are any, could be read.", nil, nil)
)

func reading[T float64 | uint64](out chan<- prometheus.Metric, desc *prometheus.Desc, value *T, d gpu.Device) {
	if value != nil {
		gauge(out, desc, float64(*value), strconv.Itoa(d.Index), d.UUID, d.Name)
	}
}

func collectGPUs(out chan<- prometheus.Metric) {
	devices, err := gpu.Sample(context.Background())
	if err != nil {
		gauge(out, gpuUp, 0)
		return
	}
	gauge(out, gpuUp, 1)
	for _, d := range devices {
		reading(out, gpuBusy, d.Utilization, d)
		reading(out, gpuMemory, d.MemoryBytes, d)
		reading(out, gpuMemoryUsed, d.MemoryUsedBytes, d)
		reading(out, gpuTemperature, d.Celsius, d)
		reading(out, gpuPower, d.Watts, d)
	}
}
