package rig

import (
	"sync/atomic"

	"drover.dev/drover/pkg/wake"
)

// Crash ends the coordinator wherever it is. From that moment it commits nothing and calls nobody.
func (r *Rig) Crash() {
	if running := r.running.Load(); running != nil {
		running.kill()
		running.wait()
	}
}

// CrashAfter arranges for the coordinator to die after so many more steps. A step is a commit, or a cloud call that has
// taken effect and whose reply is then lost. The function that it returns calls that off, and tells whether it happened.
func (r *Rig) CrashAfter(steps int) (happened func() bool) {
	var left atomic.Int64
	left.Store(int64(steps))
	step := func() {
		if left.Add(-1) == 0 {
			r.running.Load().kill()
		}
	}
	r.afterCloudCall.Store(&step)
	commits, stop := wake.Listen(&r.Store.Changed)
	go func() {
		defer stop()
		for {
			select {
			case <-commits:
				step()
			case <-r.ctx.Done():
				return
			}
		}
	}()
	return func() bool { return left.Swap(-1) <= 0 }
}

// Down reports whether the coordinator has died and not been started again.
func (r *Rig) Down() bool { return r.running.Load().ctx.Err() != nil }
