package exporter

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.zx2c4.com/wireguard/wgctrl"

	"drover.dev/drover/agent/internal/overlay"
)

// Totals only: a series for each peer would grow with the square of the cluster. Traffic is in node_network_*.
var (
	overlayUp     = prometheus.NewDesc("drover_overlay_up", "Whether the WireGuard interface can be read.", nil, nil)
	overlayPeers  = prometheus.NewDesc("drover_overlay_peers", "Peers that the interface knows.", nil, nil)
	overlayActive = prometheus.NewDesc("drover_overlay_active_peers", "Peers with a handshake in the last three minutes.", nil, nil)
)

func gauge(out chan<- prometheus.Metric, desc *prometheus.Desc, value float64, labels ...string) {
	out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func collectOverlay(out chan<- prometheus.Metric) {
	var up, peers, active float64
	if client, err := wgctrl.New(); err == nil {
		defer func() { _ = client.Close() }()
		if device, err := client.Device(overlay.Interface); err == nil {
			up, peers = 1, float64(len(device.Peers))
			for _, peer := range device.Peers {
				if time.Since(peer.LastHandshakeTime) < 3*time.Minute {
					active++
				}
			}
		}
	}
	gauge(out, overlayUp, up)
	gauge(out, overlayPeers, peers)
	gauge(out, overlayActive, active)
}
