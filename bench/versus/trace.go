package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/bench/internal/inputs"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

const (
	speed    = 60
	arrivals = 500
)

// event is a pod's arrival, or with no replicas its departure.
type event struct {
	at  time.Duration
	app string
	inputs.Service
}

// trace takes the stretch in which the arrivals come closest together, on an empty cluster.
func (b *bench) trace() (scenario, error) {
	pool, poolErr := inputs.ReadPool(b.data, "aws-gpu")
	rows, err := inputs.ReadTable(filepath.Join(b.data, "traces", "openb_pod_list_default.csv"))
	if err := errors.Join(poolErr, err); err != nil {
		return scenario{}, fmt.Errorf("%w: name the directory with --data", err)
	}
	// Bare metal starts too slowly for Drover to buy it for pods, and Karpenter's provider would have it at once.
	pool = slices.DeleteFunc(pool, func(o api.Offer) bool { return o.BareMetal })
	span := func(from int) float64 {
		return rows[from+arrivals-1].Number("creation_time") - rows[from].Number("creation_time")
	}
	best := 0
	for from := range len(rows) - arrivals + 1 {
		if span(from) < span(best) {
			best = from
		}
	}
	var events []event
	for _, row := range rows[best : best+arrivals] {
		at := func(column string) time.Duration {
			return time.Duration(row.Number(column)-rows[best].Number("creation_time")) * time.Second / speed
		}
		s := inputs.Service{Replicas: 1, MilliCPU: int(row.Number("cpu_milli")), MemoryMiB: int(row.Number("memory_mib")), GPUs: int(row.Number("num_gpu"))}
		if events = append(events, event{at("creation_time"), row["name"], s}); at("deletion_time") < time.Duration(span(best))*time.Second/speed {
			events = append(events, event{at: at("deletion_time"), app: row["name"]})
		}
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.at, b.at) })
	timers := []string{"--batch-idle-duration=" + (time.Second / speed).String(), "--batch-max-duration=" + (10 * time.Second / speed).String()}
	return scenario{pool: pool, timers: timers, run: func(ctx context.Context, h *heat) error { return replay(ctx, h, events) }}, nil
}

// meter holds each machine as it was last seen.
type meter map[string]sighting

type sighting struct {
	machine
	at time.Time
}

func (m meter) read(ctx context.Context, h *heat) error {
	machines, err := h.machines(ctx)
	for _, machine := range machines {
		m[machine.name] = sighting{machine, time.Now()}
	}
	return err
}

func (m meter) bill() (sum float64) {
	for _, s := range m {
		sum += s.hourlyCost * s.at.Sub(s.created).Hours() * speed
	}
	return sum
}

// idleTime returns the median of how long the machines that have gone outlived a last pod that left by itself.
func (m meter) idleTime(lives []life) time.Duration {
	last := map[string]life{}
	for _, l := range lives {
		if l.end.After(last[l.node].end) {
			last[l.node] = l
		}
	}
	var idle []time.Duration
	for name, s := range m {
		if l, used := last[name]; used && !l.evicted && time.Since(s.at) > time.Second {
			idle = append(idle, s.at.Sub(l.end)*speed)
		}
	}
	if slices.Sort(idle); len(idle) == 0 {
		return 0
	}
	return idle[len(idle)/2]
}

func replay(ctx context.Context, h *heat, events []event) (err error) {
	costs, start := meter{}, time.Now()
	for _, e := range events {
		for err == nil && time.Since(start) < e.at {
			if err = costs.read(ctx, h); !wake.Sleep(ctx, min(e.at-time.Since(start), 50*time.Millisecond)) {
				err = ctx.Err()
			}
		}
		switch {
		case err != nil:
			return err
		case e.Replicas > 0:
			err = h.deploy(ctx, e.app, e.Service)
		default:
			err = h.lab.Kube.AppsV1().Deployments(metav1.NamespaceDefault).Delete(ctx, e.app, metav1.DeleteOptions{})
		}
	}
	var waited time.Duration
	lives := h.pods.where(func(life) bool { return true })
	for _, l := range lives {
		waited += l.waited(time.Now()) * speed
	}
	h.report("%d arrivals in %.1f hours: a bill of %.2f for %d machines that go after %.0f empty minutes, %d evictions, %.1f s of waiting for each arrival, %d pods left before they had a node",
		arrivals, time.Since(start).Hours()*speed, costs.bill(), len(costs), costs.idleTime(lives).Minutes(), len(h.pods.where(evicted)), waited.Seconds()/arrivals,
		len(h.pods.where(func(l life) bool { return l.node == "" && !l.end.IsZero() })))
	return err
}
