package converge

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"slices"
	"time"

	"drover.dev/drover/agent/internal/exporter"
	"drover.dev/drover/agent/internal/files"
	"drover.dev/drover/agent/internal/gpu"
	"drover.dev/drover/agent/internal/hardware"
	"drover.dev/drover/agent/internal/history"
	"drover.dev/drover/agent/internal/meter"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

const (
	historyFile = "history-1.gob"
	// saveEvery is how much history a power cut can lose.
	saveEvery = 10 * time.Minute
)

func (a *agent) monitoringLoops() []func(context.Context) {
	book := &history.Book{}
	a.session.Answer = func(question agentapi.Question) agentapi.Answer {
		if question.Period > 0 {
			return agentapi.Answer{History: book.Over(question.Pod, question.Period.Std(), time.Now())}
		}
		return question.WithLatest(book.Latest())
	}
	return []func(context.Context){a.serveMetrics, func(ctx context.Context) { a.keepHistory(ctx, book) }}
}

func (a *agent) serveMetrics(ctx context.Context) {
	for failures := 1; wake.Sleep(ctx, retryPause.After(failures)); failures++ {
		if !a.overlayUp.Load() {
			continue
		}
		if err := exporter.Serve(ctx, netip.AddrPortFrom(a.orders.Load().Desired.OverlayIP, api.MetricsPort)); ctx.Err() == nil {
			slog.Warn("cannot serve metrics", "error", err)
		}
	}
}

func (a *agent) keepHistory(ctx context.Context, book *history.Book) {
	path := a.dir.Path(historyFile)
	saved, err := os.ReadFile(path)
	if err == nil {
		err = book.Load(bytes.NewReader(saved))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		slog.Warn("the charts start afresh", "error", err)
	}
	lastSave := time.Now()
	save := func() {
		var data bytes.Buffer
		err := book.Save(&data)
		if lastSave = time.Now(); err == nil {
			_, err = files.Ensure(path, data.Bytes(), 0o600)
		}
		if err != nil {
			slog.Warn("cannot save the charts", "error", err)
		}
	}
	defer save()
	read := a.reader()
	wake.Loop(ctx, history.Step, func(ctx context.Context) {
		if round := read(ctx); len(round) > 0 {
			book.Add(round)
		}
		if time.Since(lastSave) > saveEvery {
			save()
		}
	})
}

// reader returns a function that takes one round of figures. It asks the coordinator for names only when pods have come
// or gone.
func (a *agent) reader() func(context.Context) map[api.PodName]api.Figures {
	m := &meter.Meter{Root: "/"}
	var tenants agentapi.Tenants
	var askedAbout []string
	var askedAt time.Time
	return func(ctx context.Context) map[api.PodName]api.Figures {
		ctx, cancel := context.WithTimeout(ctx, history.Step/2)
		defer cancel()
		uids := m.PodUIDs()
		unnamed := len(tenants.Pods) < len(uids) && time.Since(askedAt) > time.Minute
		if unnamed || !slices.Equal(uids, askedAbout) {
			if latest, err := a.session.Client.Tenants(ctx); err == nil {
				tenants, askedAbout, askedAt = latest, uids, time.Now()
			}
		}
		if index, err := hardware.Uplink(); err == nil {
			if uplink, err := net.InterfaceByIndex(index); err == nil {
				m.Uplink = uplink.Name
			}
		}
		round := m.Read(tenants, time.Now())
		if machine, measured := round[history.Machine]; measured {
			devices, _ := gpu.Sample(ctx) // drover_gpu_scrape_success tells of a failure
			round[history.Machine] = meter.WithGPUs(machine, devices)
		}
		return round
	}
}
