package meter

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// cgroups reads the control groups that the kubelet makes, in either version.
type cgroups struct {
	cpu, memory string
	v2          bool
}

func openCgroups(root string) cgroups {
	if _, err := os.Stat(filepath.Join(root, "cgroup.controllers")); err == nil {
		return cgroups{cpu: root, memory: root, v2: true}
	}
	return cgroups{cpu: filepath.Join(root, "cpuacct"), memory: filepath.Join(root, "memory")}
}

var podUID = regexp.MustCompile(`pod([0-9a-f_-]{32,36})(\.slice)?$`)

// pods returns each pod's group by its UID. Guaranteed pods sit one level above the others.
func (c cgroups) pods() map[string]string {
	shallow, _ := filepath.Glob(filepath.Join(c.memory, "kubepods*", "*pod*"))
	deep, _ := filepath.Glob(filepath.Join(c.memory, "kubepods*", "*", "*pod*"))
	groups := map[string]string{}
	for _, dir := range append(shallow, deep...) {
		if match := podUID.FindStringSubmatch(dir); match != nil {
			groups[strings.ReplaceAll(match[1], "_", "-")] = strings.TrimPrefix(dir, c.memory)
		}
	}
	return groups
}

// number reads a file's first number, or the one after key. A group that has just gone reads as 0.
func number(path, key string) float64 {
	data, _ := os.ReadFile(path)
	for line := range strings.Lines(string(data)) {
		if text, found := strings.CutPrefix(line, key); found {
			n, _ := strconv.ParseFloat(strings.TrimSpace(text), 64)
			return n
		}
	}
	return 0
}

func (c cgroups) cpuTime(group string) time.Duration {
	if c.v2 {
		return time.Duration(number(filepath.Join(c.cpu, group, "cpu.stat"), "usage_usec ")) * time.Microsecond
	}
	return time.Duration(number(filepath.Join(c.cpu, group, "cpuacct.usage"), ""))
}

// workingSet is the memory in use less the cache that the kernel would give up first, as the kubelet counts it.
func (c cgroups) workingSet(group string) float64 {
	dir := filepath.Join(c.memory, group)
	stat := filepath.Join(dir, "memory.stat")
	if !c.v2 {
		return max(number(filepath.Join(dir, "memory.usage_in_bytes"), "")-number(stat, "total_inactive_file "), 0)
	}
	if group == "" {
		// The root has no memory.current.
		return number(stat, "anon ") + number(stat, "file ") - number(stat, "inactive_file ")
	}
	return max(number(filepath.Join(dir, "memory.current"), "")-number(stat, "inactive_file "), 0)
}

// processes returns one process of each of a pod's containers, its sandbox included.
func (c cgroups) processes(group string) (pids []int) {
	lists, _ := filepath.Glob(filepath.Join(c.memory, group, "*", "cgroup.procs"))
	for _, list := range lists {
		if pid := int(number(list, "")); pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids
}
