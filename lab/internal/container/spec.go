package container

import (
	"path/filepath"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"

	"drover.dev/drover/lab/internal/internet"
)

// capabilities leaves out SYS_TIME, SYS_MODULE and SYS_BOOT, which would reach the host, and SYS_RESOURCE, which not
// every host has.
const capabilities = `CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE NET_BIND_SERVICE
NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_CHROOT SYS_PTRACE SYS_ADMIN SYS_NICE SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE
SETFCAP SYSLOG BPF PERFMON`

func runtimeSpec(dir, name, cgroup string, network internet.Namespace) specs.Spec {
	var caps []string
	for capability := range strings.FieldsSeq(capabilities) {
		caps = append(caps, "CAP_"+capability)
	}
	mount := func(kind, at string, options ...string) specs.Mount {
		return specs.Mount{Type: kind, Source: kind, Destination: at, Options: options}
	}
	bind := func(from, at string) specs.Mount {
		return specs.Mount{Type: "bind", Source: filepath.Join(dir, from), Destination: at, Options: []string{"rbind"}}
	}
	return specs.Spec{
		Version: specs.Version, Hostname: name, Root: &specs.Root{Path: "rootfs"},
		Process: &specs.Process{
			Args: []string{"/bin/sh", "/" + bootScript}, Cwd: "/",
			Env:          []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "container=runc", "HOME=/root"},
			Capabilities: &specs.LinuxCapabilities{Bounding: caps, Effective: caps, Permitted: caps},
		},
		Mounts: []specs.Mount{
			mount("proc", "/proc"), mount("tmpfs", "/dev", "mode=755"), mount("devpts", "/dev/pts", "newinstance", "ptmxmode=0666", "mode=0620"),
			mount("tmpfs", "/dev/shm"), mount("sysfs", "/sys", "ro"), mount("cgroup", "/sys/fs/cgroup", "rw"),
			mount("tmpfs", "/run", "mode=755"), mount("tmpfs", "/tmp"),
			// overlayfs does not nest.
			bind("disk/containerd", "/var/lib/containerd"), bind("disk/drover-containerd", "/var/lib/drover-containerd"),
			bind("disk/kubelet", "/var/lib/kubelet"),
			bind("hardware/meminfo", "/proc/meminfo"), bind("hardware/system", "/sys/devices/system"),
		},
		Linux: &specs.Linux{
			CgroupsPath: cgroup,
			Namespaces: []specs.LinuxNamespace{
				{Type: specs.PIDNamespace}, {Type: specs.IPCNamespace}, {Type: specs.UTSNamespace}, {Type: specs.MountNamespace},
				{Type: specs.CgroupNamespace}, {Type: specs.NetworkNamespace, Path: network.Path()},
			},
			Devices:   []specs.LinuxDevice{{Path: "/dev/net/tun", Type: "c", Major: 10, Minor: 200}},
			Resources: &specs.LinuxResources{Devices: []specs.LinuxDeviceCgroup{{Allow: true, Access: "rwm"}}},
		},
	}
}
