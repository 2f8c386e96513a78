package meter_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"drover.dev/drover/agent/internal/history"
	"drover.dev/drover/agent/internal/meter"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

// The lab's machines have cgroup v1; this covers v2.
func TestFiguresFromCgroupV2(t *testing.T) {
	const uid = "202c9b6d-5f4e-4ead-b256-30781b741ed0"
	const pod = "sys/fs/cgroup/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod202c9b6d_5f4e_4ead_b256_30781b741ed0.slice/"
	m := &meter.Meter{Root: t.TempDir(), Uplink: "eth0"}
	write := func(round int) {
		traffic := func(in, out int) string {
			return fmt.Sprintf("\n\nlo: 9 0 0 0 0 0 0 0 9 0 0 0 0 0 0 0\neth0: %d 0 0 0 0 0 0 0 %d 0 0 0 0 0 0 0\n", in*round, out*round)
		}
		for name, content := range map[string]string{
			"sys/fs/cgroup/cgroup.controllers": "cpu memory", "sys/fs/cgroup/memory.stat": "anon 7000\nfile 3000\ninactive_file 1000\n",
			"sys/fs/cgroup/cpu.stat": fmt.Sprintln("usage_usec", 15_000_000*round), pod + "cpu.stat": fmt.Sprintln("usage_usec", 2_500_000*round),
			pod + "memory.current": "5000\n", pod + "memory.stat": "active_file 1\ninactive_file 1000\n",
			pod + "sandbox.scope/cgroup.procs": "7\n", pod + "web.scope/cgroup.procs": "7\n8\n",
			"proc/7/net/dev": traffic(1000, 2000), "proc/1/net/dev": traffic(5000, 6000),
		} {
			path := filepath.Join(m.Root, name)
			if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil || os.WriteFile(path, []byte(content), 0o600) != nil {
				t.Fatal(name, err)
			}
		}
	}
	tenants := agentapi.Tenants{
		Allocatable: api.Amounts{CPU: 2000, Memory: 10000},
		Pods:        []api.NodePod{{UID: uid, Name: "default/web", Requests: api.Amounts{CPU: 500, Memory: 1000}}},
	}
	write(1)
	m.Read(tenants, time.Unix(0, 0))
	write(2)
	now := time.Unix(10, 0)
	got := m.Read(tenants, now)
	for name, want := range map[api.PodName]api.Figures{
		"default/web":   {At: now, CPU: 250, Memory: 4000, NetworkIn: 100, NetworkOut: 200, CPUReserved: 25, MemoryReserved: 10},
		history.Machine: {At: now, CPU: 1500, Memory: 9000, NetworkIn: 500, NetworkOut: 600, CPUReserved: 25, MemoryReserved: 10, Pods: 1, Containers: 1},
	} {
		if got[name] != want {
			t.Errorf("%q:\n got %+v\nwant %+v", name, got[name], want)
		}
	}
}
