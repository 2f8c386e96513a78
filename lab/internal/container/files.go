package container

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"drover.dev/drover/lab/backend"
	"drover.dev/drover/lab/internal/internet"
	"drover.dev/drover/pkg/api"
)

const bootScript = "usr/local/lib/lab-boot.sh"

// boot keeps a machine's hands off the host's kernel. The kubelet finds the tunables that it wants already set.
const boot = `set -e
mount --bind /proc/sys/net /proc/sys/net
mount --rbind /proc/sys /proc/sys
mount -o remount,bind,ro /proc/sys
mkdir /run/lab
for tunable in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
	kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
	file=/run/lab/$(basename "${tunable%=*}")
	echo "${tunable#*=}" >"$file"
	mount --bind "$file" "/proc/sys/${tunable%=*}"
done
# The kubelet wants a kernel log to read, and systemd would write to the host's.
mknod /dev/kmsg c 1 3
mount --make-rshared /
exec /sbin/init
`

const cloudConfig = `datasource_list: [NoCloud]
network: {config: disabled}
growpart: {mode: "off"}
resize_rootfs: false
locale: false
ssh_genkeytypes: [ed25519]
manage_etc_hosts: localhost
`

const maskedUnits = `systemd-udevd.service systemd-udev-trigger.service systemd-sysctl.service systemd-modules-load.service
systemd-binfmt.service systemd-timesyncd.service systemd-pstore.service systemd-random-seed.service systemd-journald-audit.socket
proc-sys-fs-binfmt_misc.automount sys-kernel-debug.mount sys-kernel-tracing.mount sys-kernel-config.mount dev-hugepages.mount
getty.target console-getty.service apt-daily.timer apt-daily-upgrade.timer fstrim.timer`

func siteDir(labDir string) string { return filepath.Join(labDir, "site") }

// WriteSite writes the layer that fits the stock image to this lab: its DNS, its authority, and no hardware to manage.
func WriteSite(labDir string, ca []byte) error {
	dir := siteDir(labDir)
	err := writeFiles(dir, map[string]string{
		bootScript:                             boot,
		"etc/cloud/cloud.cfg.d/90_lab.cfg":     cloudConfig,
		"etc/ssl/certs/ca-certificates.crt":    string(ca),
		"etc/systemd/resolved.conf.d/lab.conf": fmt.Sprintf("[Resolve]\nDNS=%s\nFallbackDNS=\nLLMNR=no\nMulticastDNS=no\n", internet.Gateway),
		"etc/systemd/system/.keep":             "",
		"etc/hosts":                            "127.0.0.1 localhost\n",
	})
	for unit := range strings.FieldsSeq(maskedUnits) {
		err = errors.Join(err, os.Symlink(os.DevNull, filepath.Join(dir, "etc/systemd/system", unit)))
	}
	return err
}

func seed(spec backend.Spec) map[string]string {
	return map[string]string{
		"var/lib/cloud/seed/nocloud/meta-data": fmt.Sprintf("instance-id: %q\nlocal-hostname: %q\n", "i-"+spec.InstanceID, spec.Name),
		"var/lib/cloud/seed/nocloud/user-data": spec.UserData,
	}
}

// hardware makes a machine as large as the type that was bought, less the 4% that a real kernel keeps.
func hardware(o api.Offer) map[string]string {
	kib := int64(o.Memory) << 10 * 96 / 100
	files := map[string]string{
		"meminfo": fmt.Sprintf("MemTotal: %d kB\nMemFree: %d kB\nMemAvailable: %[2]d kB\nBuffers: 0 kB\nCached: 0 kB\nSwapTotal: 0 kB\nSwapFree: 0 kB\n", kib, kib*3/4),
	}
	// The kubelet counts the directories below, but writes this list into a cpuset, which takes real CPUs only.
	online, _ := os.ReadFile("/sys/devices/system/cpu/online")
	for _, list := range []string{"online", "possible", "present"} {
		files["system/cpu/"+list] = string(online)
	}
	for cpu := range o.CPU {
		files[fmt.Sprintf("system/cpu/cpu%d/topology/core_id", cpu)] = fmt.Sprintln(cpu)
		files[fmt.Sprintf("system/cpu/cpu%d/topology/physical_package_id", cpu)] = "0\n"
	}
	return files
}

func writeFiles(root string, files map[string]string) (err error) {
	for name, content := range files {
		path := filepath.Join(root, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644))
	}
	return err
}
