package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"drover.dev/drover/bench/internal/usage"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/wake"
)

func (b *bench) leader(ctx context.Context) (usage.Reading, error) {
	pid, err := remote.ProcessID.Call(ctx, b.Lab.Lab, 0)
	if err != nil {
		return usage.Reading{}, err
	}
	return usage.Of(pid)
}

// favourCoordinators lowers the priority of the lab's process, whose agents would really have cores of their own.
func (b *bench) favourCoordinators(ctx context.Context) error {
	pid, err := os.ReadFile(b.Lab.Lab.Path("lab.pid"))
	if err != nil {
		return err
	}
	return b.Command(ctx, fmt.Sprintf("renice -n 5 -p $(ls /proc/%s/task)", pid)).Run()
}

func (b *bench) fetch(ctx context.Context, path string) ([]byte, error) {
	body, err := b.api.Open(ctx, http.MethodGet, path, nil)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

// metric reads the first coordinator's, which leads until it is killed.
func (b *bench) metric(ctx context.Context, name string) (float64, error) {
	page, err := b.fetch(ctx, "/metrics")
	match := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindSubmatch(page)
	if match == nil {
		return 0, errors.Join(fmt.Errorf("there is no metric %s", name), err)
	}
	return strconv.ParseFloat(string(match[1]), 64)
}

func (b *bench) profile(ctx context.Context, file, kind string) {
	if b.profiles == "" {
		return
	}
	data, err := b.fetch(ctx, "/debug/pprof/"+kind)
	if err := errors.Join(err, os.WriteFile(filepath.Join(b.profiles, file), data, 0o600)); err != nil {
		b.say("no profile %s: %v", file, err)
	}
}

// calm waits until the leader has sent all that it had to.
func (b *bench) calm(ctx context.Context) (usage.Reading, error) {
	last, err := b.leader(ctx)
	for err == nil && wake.Sleep(ctx, time.Second+time.Duration(b.machines)*400*time.Microsecond) {
		before := last
		if last, err = b.leader(ctx); last.Written-before.Written < 100*float64(b.machines) {
			return last, err
		}
	}
	return last, errors.Join(err, ctx.Err())
}

func (b *bench) trafficPerJoin(ctx context.Context, count int) error {
	go b.profile(ctx, fmt.Sprintf("grow-%d.cpu", count), "profile?seconds=8")
	growErr := b.grow(ctx, count-1)
	before, beforeErr := b.calm(ctx)
	joinErr := b.grow(ctx, count)
	after, afterErr := b.calm(ctx)
	sent := after.Written - before.Written
	b.say("machine %d joins: the leader writes %.0f KiB, which is %.0f bytes a machine; it has %.0f MiB, %.0f at the peak", count, sent/1024, sent/float64(count), after.Memory, after.MostEver)
	return errors.Join(growErr, beforeErr, joinErr, afterErr)
}

func (b *bench) idle(ctx context.Context) error {
	const idleTime = 30 * time.Second
	// The cost of the last purchase is recorded five seconds after it.
	wake.Sleep(ctx, 6*time.Second)
	_, calmErr := b.calm(ctx)
	first, firstErr := b.metric(ctx, "drover_store_revision")
	before, beforeErr := b.leader(ctx)
	go b.profile(ctx, "idle.cpu", "profile?seconds=25")
	wake.Sleep(ctx, idleTime)
	after, afterErr := b.leader(ctx)
	last, lastErr := b.metric(ctx, "drover_store_revision")
	b.say("idle for %s with %d pods: %.3f cores, %.0f Raft writes, %.0f MiB, %.0f at the peak", idleTime, len(b.filled)*b.podsEach, after.CoresSince(before), last-first, after.Memory, after.MostEver)
	b.profile(ctx, "idle.heap", "heap")
	b.profile(ctx, "idle.goroutines", "goroutine?debug=1")
	b.profile(ctx, "idle.memstats", "heap?debug=1")
	return errors.Join(calmErr, firstErr, beforeErr, afterErr, lastErr)
}
