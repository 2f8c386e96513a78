// Package exporter serves a machine's metrics to Prometheus: node_exporter's under their usual names, and Drover's own.
package exporter

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/node_exporter/collector"
)

// handler is built at the first scrape, so that an agent which nobody scrapes does not carry the collectors' memory.
var handler = sync.OnceValues(func() (http.Handler, error) {
	// The collectors take their settings from flags only. Each pod adds mounts and a link that would flood the series.
	if _, err := kingpin.CommandLine.Parse([]string{
		"--collector.filesystem.mount-points-exclude=^/(dev|proc|sys|run|var/lib/(kubelet|containerd|docker|drover-agent)/.+)($|/)",
		"--collector.netdev.device-exclude=^veth", "--collector.netclass.ignored-devices=^veth",
		// It calls adjtimex, which the unit forbids so that the agent cannot set the clock.
		"--no-collector.timex",
	}); err != nil {
		return nil, err
	}
	node, err := collector.NewNodeCollector(slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	registry := prometheus.NewRegistry()
	err = errors.Join(registry.Register(node), registry.Register(own{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: 4}), err
})

// own describes nothing ahead, because a GPU may appear once its driver is installed.
type own struct{}

func (own) Describe(chan<- *prometheus.Desc) {}

func (own) Collect(out chan<- prometheus.Metric) {
	collectOverlay(out)
	collectGPUs(out)
}

// Serve answers /metrics at an address until ctx ends.
func Serve(ctx context.Context, address netip.AddrPort) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address.String())
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		metrics, err := handler()
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		metrics.ServeHTTP(w, r)
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	return server.Serve(listener)
}
