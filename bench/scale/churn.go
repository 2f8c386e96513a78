package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// churn keeps replacing the oldest tenth of a Fleet, with its pods, and takes ten readings of the coordinator.
func (b *bench) churn(ctx context.Context, period time.Duration) error {
	const size = 200
	start, replaced := time.Now(), 0
	for reading := time.Duration(1); reading <= 10; {
		if err := errors.Join(b.grow(ctx, size), b.fill(ctx)); err != nil {
			return err
		}
		if time.Since(start) >= reading*period/10 {
			reading++
			process, processErr := b.leader(ctx)
			heap, heapErr := b.metric(ctx, "go_memstats_next_gc_bytes")
			goroutines, goroutinesErr := b.metric(ctx, "go_goroutines")
			if err := errors.Join(processErr, heapErr, goroutinesErr); err != nil {
				return err
			}
			b.say("%d machines replaced: %.0f MiB, a heap of up to %.0f MiB, %.0f goroutines", replaced, process.Memory, heap/(1<<20), goroutines)
		}
		machines, err := b.Bought(ctx)
		if err != nil {
			return err
		}
		slices.SortFunc(machines, func(a, b api.Machine) int { return a.Started().Compare(b.Started()) })
		for _, m := range machines[:size/10] {
			if _, err := b.Client.DeleteMachine(ctx, m.Name); err != nil {
				return err
			}
			replaced++
		}
		wake.Sleep(ctx, time.Second)
	}
	b.profile(ctx, "churn.heap", "heap")
	return nil
}
