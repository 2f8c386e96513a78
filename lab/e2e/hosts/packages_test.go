//go:build real

package hosts

import (
	"debug/elf"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/version"

	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
)

// holdRepository puts a signed apt repository in /srv/repo, and returns its public key.
func (h host) holdRepository(t *testing.T) string {
	t.Helper()
	return lab.Sh(t, `export GNUPGHOME=%s; cd %s; trap 'gpgconf --kill gpg-agent' EXIT
gpg -q --batch --passphrase '' --quick-generate-key packages@example.com ed25519
packaging/apt-repo.sh packages@example.com $GNUPGHOME/repo dist/drover-agent_*.deb >&2
gpg --armor --export packages@example.com
tar -C $GNUPGHOME -c repo | %s`, h.home, labtest.InCheckout(t, "."), h.command("tar -C /srv -x"))
}

// Not parallel: it stops the coordinator.
func TestAHostJoinsFromTheAptRepository(t *testing.T) {
	h := startHost(t, remote.HostRequest{Name: "by-apt", NAT: true})
	h.holdRepository(t)
	h.sh(t, `echo 'deb [signed-by=/srv/repo/drover.gpg] file:/srv/repo stable main' >/etc/apt/sources.list
apt-get -q --error-on=any update; apt-get -qy install drover-agent`)

	step(t, "a revoked token is refused", func() {
		join := lab.Sh(t, "drover tokens create")
		id, _, _ := strings.Cut(strings.TrimPrefix(join, "DROVER_JOIN_TOKEN="), ".")
		labtest.Want(t, lab.Sh(t, "drover tokens list"), id)
		lab.Sh(t, "drover tokens revoke %s", id)
		wantRefusal(t, h.command(join), "no longer valid")
	})
	step(t, "the arm64 package's agent checks the host and enrols it under emulation", func() {
		unpacked := unpack(t, "arm64")
		h.put(t, filepath.Join(unpacked, "usr/bin/drover-agent"), "/root/drover-agent")
		h.put(t, lab.Sh(t, "command -v qemu-aarch64-static"), "/root/qemu")
		join := strings.Replace(lab.Sh(t, "drover tokens create"), "drover-agent", "/root/qemu /root/drover-agent", 1)
		h.sh(t, join+" --check; touch /var/lib/kubelet/config.yaml")
		wantRefusal(t, h.command(join), "has a kubelet already")
		h.sh(t, "rm /var/lib/kubelet/config.yaml; "+join+" --no-wait")
		if m := h.machine(t); m.Arch != api.ARM64 {
			t.Errorf("it enrolled as %s", m.Arch)
		}
		lab.Sh(t, "drover machines delete --yes by-apt")
		h.await(t, "[ ! -e /var/lib/drover-agent ] && [ $(systemctl is-active drover-uninstall) = inactive ]")
	})
	labtest.Want(t, h.sh(t, lab.Sh(t, "drover tokens create")), "Enrolled as by-apt", "Ready")
	first := h.machine(t)

	step(t, "status and doctor work with the coordinator down", func() {
		h.await(t, "drover-agent doctor")
		controlPlane := host{name: "control-plane"}
		controlPlane.sh(t, "systemctl stop drover-coordinator")
		defer controlPlane.await(t, "systemctl start drover-coordinator; drover status")
		labtest.Want(t, h.sh(t, "drover-agent status | tr -s ' '"), "Machine by-apt", "kubelet ok", "overlay ok", "coordinator PROBLEM")
		wantRefusal(t, h.command("drover-agent doctor"), "check that the coordinator runs")
	})
	step(t, "removing the package keeps the identity, and only purging does not", func() {
		h.sh(t, "apt-get -qy remove drover-agent; if pgrep kubelet; then exit 1; fi; apt-get -qy install drover-agent")
		h.await(t, "drover-agent status | grep '^kubelet  *ok'")
		if m := h.machine(t); m.ID != first.ID {
			t.Errorf("machine %s became %s", first.ID, m.ID)
		}
		if left := h.sh(t, "dpkg --purge drover-agent >&2; find /opt /var/lib/kubelet /var/lib/drover* -type f"); left != "" {
			t.Errorf("left behind:\n%s", left)
		}
	})
}

func unpack(t *testing.T, arch string) string {
	t.Helper()
	dir := t.TempDir()
	lab.Sh(t, "dpkg-deb -x %s %s", labtest.InCheckout(t, "dist/"+arch+"/drover-agent.deb"), dir)
	return dir
}

func TestTheGPUHelperStartsOnUbuntu2204AndWithoutADriver(t *testing.T) {
	t.Parallel()
	for _, arch := range []string{"amd64", "arm64"} {
		helper := filepath.Join(unpack(t, arch), "usr/libexec/drover/drover-nvml")
		program, err := elf.Open(helper)
		labtest.Check(t, err)
		symbols, err := program.ImportedSymbols()
		labtest.Check(t, err)
		labtest.Check(t, program.Close())
		for _, symbol := range symbols {
			if needs, found := strings.CutPrefix(symbol.Version, "GLIBC_"); found && version.MustParse(needs).GreaterThan(version.MajorMinor(2, 34)) {
				t.Errorf("%s: %s needs glibc %s, and the package depends on 2.34", arch, symbol.Name, needs)
			}
		}
		if arch == runtime.GOARCH {
			labtest.Want(t, lab.Sh(t, "%s", helper), "[")
		}
	}
}
