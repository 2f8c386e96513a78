package rig

import (
	"sync/atomic"
	"time"

	"drover.dev/drover/coordinator/internal/backup"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/setup"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/wake"
)

// Crash ends the coordinator wherever it is. From that moment it commits nothing and calls no cloud.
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
		for left.Load() > 0 {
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

// Restore loses the coordinator with its disk, and starts a new one from a backup.
func (r *Rig) Restore(file []byte) {
	r.Helper()
	r.Crash()
	r.Must(r.Store.Close())
	b, err := backup.Read(file, r.Key)
	r.Must(err)
	r.Store, err = store.OpenInMemory()
	r.Must(err)
	r.Must(r.Store.CatchUp(r.ctx))
	r.Must(r.Store.Update(r.ctx, func(tx *store.Tx) error {
		for _, table := range b.State.Tables() {
			tx.CopyMissing(table, b.State)
		}
		admin, err := setup.Resume(tx, records.ClusterOf(tx.State).Servers, time.Now())
		r.Token = admin.Token
		return err
	}))
	r.Start()
}
