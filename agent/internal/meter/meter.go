// Package meter reads what a machine and its pods use, straight from the kernel, so it needs no rights in the cluster.
package meter

import (
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"drover.dev/drover/agent/internal/gpu"
	"drover.dev/drover/agent/internal/history"
	"drover.dev/drover/agent/internal/overlay"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

// counters only grow. Their change between two rounds is a rate.
type counters struct {
	at      time.Time
	cpu     time.Duration
	in, out uint64
}

// Meter turns readings into figures.
type Meter struct {
	// Root is where /proc, /sys and /var/lib are.
	Root string
	// Uplink names the host's network interface.
	Uplink string

	before map[string]counters
}

func (m *Meter) cgroups() cgroups { return openCgroups(filepath.Join(m.Root, "sys/fs/cgroup")) }

// PodUIDs returns the pods that the kernel knows, in order.
func (m *Meter) PodUIDs() []string { return slices.Sorted(maps.Keys(m.cgroups().pods())) }

func percent(part, whole int64) float32 {
	if whole == 0 {
		return 0
	}
	return float32(100 * float64(part) / float64(whole))
}

// Read returns the figures since the last call. What it sees for the first time has none yet.
func (m *Meter) Read(tenants agentapi.Tenants, now time.Time) map[api.PodName]api.Figures {
	groups, before, round := m.cgroups(), m.before, map[api.PodName]api.Figures{}
	m.before = map[string]counters{}
	measure := func(name api.PodName, group string, traffic procfs.NetDevLine, requests api.Amounts, f api.Figures) {
		c := counters{at: now, cpu: groups.cpuTime(group), in: traffic.RxBytes, out: traffic.TxBytes}
		last, seen := before[group]
		if m.before[group] = c; !seen || !now.After(last.at) {
			return
		}
		seconds := now.Sub(last.at).Seconds()
		rate := func(now, before float64) float32 { return float32(max(now-before, 0) / seconds) }
		f.At, f.CPU, f.Memory = now, 1000*rate(c.cpu.Seconds(), last.cpu.Seconds()), float32(groups.workingSet(group))
		f.NetworkIn, f.NetworkOut = rate(float64(c.in), float64(last.in)), rate(float64(c.out), float64(last.out))
		f.CPUReserved, f.MemoryReserved = percent(requests.CPU, tenants.Allocatable.CPU), percent(requests.Memory, tenants.Allocatable.Memory)
		round[name] = f
	}
	var requested api.Amounts
	machine, running := api.Figures{Disk: m.diskUsed()}, groups.pods()
	for _, pod := range tenants.Pods {
		group, runs := running[pod.UID]
		if !runs {
			continue
		}
		pids := groups.processes(group)
		requested = requested.Plus(pod.Requests)
		machine.Pods++
		machine.Containers += float32(max(len(pids)-1, 0))
		measure(pod.Name, group, m.podTraffic(pids), pod.Requests, api.Figures{})
	}
	measure(history.Machine, "", m.interfaces(1)[m.Uplink], requested, machine)
	return round
}

func (m *Meter) interfaces(pid int) procfs.NetDev {
	proc, err := procfs.NewFS(filepath.Join(m.Root, "proc"))
	if err != nil {
		return nil
	}
	process, err := proc.Proc(pid)
	if err != nil {
		return nil
	}
	devices, _ := process.NetDev() // the process may have just ended
	return devices
}

// podTraffic is nothing for a pod on the host's network, whose traffic cannot be told from the host's.
func (m *Meter) podTraffic(pids []int) procfs.NetDevLine {
	if len(pids) == 0 {
		return procfs.NetDevLine{}
	}
	devices := m.interfaces(pids[0])
	if _, onHost := devices[overlay.Interface]; onHost {
		return procfs.NetDevLine{}
	}
	delete(devices, "lo")
	return devices.Total()
}

func (m *Meter) diskUsed() float32 {
	var disk unix.Statfs_t
	if unix.Statfs(filepath.Join(m.Root, "var/lib/kubelet"), &disk) != nil {
		return 0
	}
	used := float64(disk.Blocks - disk.Bfree)
	return float32(100 * used / max(used+float64(disk.Bavail), 1))
}

// WithGPUs adds the cards' mean load and their memory in use to a machine's figures.
func WithGPUs(f api.Figures, devices []gpu.Device) api.Figures {
	for _, d := range devices {
		if d.Utilization != nil {
			f.GPU += float32(100 * *d.Utilization / float64(len(devices)))
		}
		if d.MemoryUsedBytes != nil {
			f.GPUMemory += float32(*d.MemoryUsedBytes)
		}
	}
	return f
}
