//go:build simulated

package simulation

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/api"
)

// notTheCoordinators matches the stand-ins, and Raft's log and snapshots, which are on disk outside a test.
var notTheCoordinators = regexp.MustCompile(`/lab/|/rig\.|/simulation\.|store\.(entry\.encode|\(\*State\)\.Encode|\(\*Store\)\.commit)`)

// allocator returns the innermost of Drover's own functions in a stack, or "".
func allocator(stack []uintptr) string {
	for frames, more := runtime.CallersFrames(stack), true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); strings.HasPrefix(frame.Function, "drover.dev/") {
			return frame.Function
		}
	}
	return ""
}

// held returns how many bytes of the heap are the coordinator's.
func held() (bytes int64) {
	runtime.GC()
	runtime.GC()
	count, _ := runtime.MemProfile(nil, false)
	records := make([]runtime.MemProfileRecord, count+1000)
	count, _ = runtime.MemProfile(records, false)
	for _, r := range records[:count] {
		if !notTheCoordinators.MatchString(allocator(r.Stack())) {
			// Each sample stands for MemProfileRate bytes, or for itself if it is larger.
			bytes += max(r.InUseBytes(), r.InUseObjects()*int64(runtime.MemProfileRate))
		}
	}
	return bytes
}

// The first hour fills what is bounded, such as the 500 records of machines that are gone.
func TestMemoryAndGoroutinesStayFlatThroughAnHourOfChurn(t *testing.T) {
	defer func(rate int) { runtime.MemProfileRate = rate }(runtime.MemProfileRate)
	runtime.MemProfileRate = 4096
	rig.Run(t, func(r *rig.Rig) {
		r.Cloud.Inject(func(f *emulator.Faults) { f.NoRateLimit = true })
		r.ApplyFleet(rig.OnlySmall, rig.QuickScaleDown, func(spec *api.FleetSpec) { spec.Limits.Machines, spec.Disruption.Budget = new(100), "50%" })
		random, made := rand.New(rand.NewPCG(1, 1)), 0 //nolint:gosec // no secret
		hour := func() (heap int64, goroutines, bought int) {
			before := r.Cloud.Stats().CreateCalls
			for range 12 {
				first := made
				for range 10 {
					made++
					r.Deploy(fmt.Sprint("app-", made), 6+random.Int32N(12), []string{"600m", "900m", "1500m"}[random.IntN(3)])
					r.Pass(8 * time.Second)
				}
				for ; first < made; first++ {
					name := fmt.Sprint("app-", first+1)
					r.Scale(name, 0)
					r.Pass(8 * time.Second)
					r.Cluster.Delete(&appsv1.ReplicaSet{Namespace: metav1.NamespaceDefault, Name: name})
				}
				r.Pass(140 * time.Second)
			}
			r.AwaitSize(0)
			return held(), runtime.NumGoroutine(), r.Cloud.Stats().CreateCalls - before
		}
		heapBefore, goroutinesBefore, _ := hour()
		heap, goroutines, bought := hour()
		t.Logf("%d machines came and went: the heap went from %d to %d KiB, and the goroutines from %d to %d", bought, heapBefore>>10, heap>>10, goroutinesBefore, goroutines)
		if bought < 500 || heap > heapBefore*5/4 || goroutines > goroutinesBefore+5 {
			t.Error("that is not flat, or not enough churn")
		}
	})
}
