// Package telemetry gives Prometheus the coordinator's own metrics, and the addresses of the agents'.
package telemetry

import (
	"context"
	"net/http"
	"net/netip"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/presence"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rest"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/version"
)

// Service reads its figures at each scrape.
type Service struct {
	Store    *store.Store
	View     *kube.View
	Presence *presence.Board
	Status   func(time.Time) api.Status
	Capacity func() (allocatable, requested api.Amounts)
}

// Handler serves this member's metrics. Those of the cluster come from the leader alone, so that sums are right.
func (s *Service) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), unchecked{s})
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// unchecked describes nothing ahead, because what it collects depends on who leads.
type unchecked struct{ *Service }

func (unchecked) Describe(chan<- *prometheus.Desc) {}

type sink chan<- prometheus.Metric

func (out sink) gauge(name, help string, value float64, labels prometheus.Labels) {
	out <- prometheus.MustNewConstMetric(prometheus.NewDesc("drover_"+name, help, nil, labels), prometheus.GaugeValue, value)
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func (u unchecked) Collect(metrics chan<- prometheus.Metric) {
	out, leading := sink(metrics), u.Store.Leading()
	out.gauge("build_info", "The coordinator's version.", 1, prometheus.Labels{"version": version.Version})
	out.gauge("leader", "Whether this member leads.", truth(leading), nil)
	out.gauge("store_revision", "The last change that this member has applied.", float64(u.Store.State().Revision()), nil)
	out.gauge("cluster_visible", "Whether this member's view of Kubernetes is fresh.", truth(u.View.Trouble() == nil), nil)
	if leading {
		u.collectFleets(out)
		u.collectMachines(out)
	}
}

func (s *Service) collectFleets(out sink) {
	status, waiting := s.Status(time.Now()), 0
	for _, w := range status.Waiting {
		waiting += w.Count
	}
	out.gauge("pending_pods", "Pods that the scheduler cannot place.", float64(status.PendingPods), nil)
	out.gauge("unplaceable_pods", "Pending pods for which nothing can be bought.", float64(waiting), nil)
	for _, f := range status.Fleets {
		fleet := prometheus.Labels{"fleet": string(f.Metadata.Name)}
		out.gauge("fleet_machines", "Machines that count against the Fleet's limit.", float64(f.Status.Machines), fleet)
		out.gauge("fleet_machine_limit", "The most machines that the Fleet keeps, or -1.", float64(f.Status.Limit), fleet)
		out.gauge("fleet_failed", "Whether the Fleet has stopped buying after failures.", truth(f.Status.State == api.FleetFailed), fleet)
		out.gauge("fleet_hourly_cost", "What the Fleet's machines cost an hour.", f.Status.HourlyCost.Float(),
			prometheus.Labels{"fleet": string(f.Metadata.Name), "provider": string(f.Status.Provider), "currency": string(f.Status.Currency)})
	}
	allocatable, requested := s.Capacity()
	for name, amounts := range map[string]api.Amounts{"allocatable": allocatable, "requested": requested} {
		out.gauge(name+"_cpu_cores", "Over the Ready workers.", float64(amounts.CPU)/1000, nil)
		out.gauge(name+"_memory_bytes", "Over the Ready workers.", float64(amounts.Memory), nil)
	}
}

func (s *Service) collectMachines(out sink) {
	type group struct {
		fleet api.FleetName
		phase api.Phase
	}
	counts, silent, now := map[group]float64{}, 0.0, time.Now()
	for _, m := range records.Living(s.Store.State()) {
		counts[group{m.Fleet, m.Phase}]++
		silent += truth(m.Phase == api.Ready && !s.Presence.Of(m.ID, now).Connected)
	}
	for g, count := range counts {
		out.gauge("machines", "Machines by Fleet and phase.", count, prometheus.Labels{"fleet": string(g.fleet), "phase": string(g.phase)})
	}
	out.gauge("disconnected_agents", "Ready machines whose agent is not connected.", silent, nil)
}

// TargetGroup is an entry of Prometheus' HTTP service discovery.
type TargetGroup struct {
	Targets []netip.AddrPort  `json:"targets"`
	Labels  map[string]string `json:"labels"`
}

// Register adds the service discovery.
func (s *Service) Register(a huma.API) {
	rest.Handle(a, rest.Route{ID: "listTargets", Method: http.MethodGet, Path: "/v1/prometheus/targets", Summary: "List the agents for Prometheus' http_sd_configs"},
		func(context.Context, *rest.None) ([]TargetGroup, error) {
			groups := []TargetGroup{}
			for _, m := range records.Running(s.Store.State()) {
				if m.Phase == api.Ready || m.Phase == api.Draining {
					groups = append(groups, TargetGroup{Targets: []netip.AddrPort{netip.AddrPortFrom(m.OverlayIP, api.MetricsPort)}, Labels: map[string]string{
						"node": string(m.Name), "fleet": string(m.Fleet), "provider": string(m.Provider), "zone": string(m.Zone), "instance_type": string(m.InstanceType),
					}})
				}
			}
			return groups, nil
		})
}
