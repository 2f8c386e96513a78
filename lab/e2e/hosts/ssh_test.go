//go:build real

package hosts

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
)

const (
	holdLock = `systemd-run --unit upgrades python3 -c 'import fcntl, time; f = open("/var/lib/dpkg/lock-frontend", "w"); fcntl.lockf(f, fcntl.LOCK_EX); open("/run/locked", "w"); time.sleep(240)'
until [ -f /run/locked ]; do sleep 0.1; done`
	// footprint lists the places where Drover puts things.
	footprint = `find /opt /var/lib/kubelet /var/lib/drover* /run/drover-containerd /etc/cni /var/lib/cni /var/log/pods /usr/libexec/drover /usr/bin/drover* \
	/etc/systemd/system/*/drover* -type f -o -type l 2>/dev/null | sort
ip -o link | cut -d' ' -f2; ip rule; ip route; nft list tables | grep drover || true; ps -eo comm | grep -E 'drover|kube|containerd|sleep' || true`
	marks = "--region berlin --zone rack-1 --label team=data --taint dedicated=data:NoSchedule"
)

func TestAHostsLifeOverSSH(t *testing.T) {
	t.Parallel()
	h := startHost(t, remote.HostRequest{Name: "rack"})
	before := h.sh(t, footprint)

	step(t, "an unknown host key is refused", func() {
		wantRefusal(t, "SSH_ASKPASS=false SSH_ASKPASS_REQUIRE=force "+h.add(""), "--accept-new-host-key")
	})
	step(t, "preflight names each problem before anything changes", func() {
		overlay := lab.Sh(t, "drover machines describe control-plane -o json | sed -n 's/.*\"overlayIP\": \"\\(.*\\)\".*/\\1/p'") + "/32"
		h.sh(t, "ip route add "+overlay+" dev eth0; touch /var/lib/kubelet/config.yaml")
		wantRefusal(t, h.add("--accept-new-host-key"), "overlaps "+overlay+" on eth0", "kubeadm reset")
		h.sh(t, "ip route del "+overlay+"; rm /var/lib/kubelet/config.yaml")
		if after := h.sh(t, footprint); after != before {
			t.Errorf("before:\n%s\nafter:\n%s", before, after)
		}
	})
	step(t, "the install waits for the package lock, and can be interrupted", func() {
		h.sh(t, holdLock)
		interruptAt(t, h.add(marks), "waiting for the package lock")
		h.sh(t, "systemctl stop upgrades")
		said := lab.Sh(t, "exec 2>&1; %s", h.add(marks))
		t.Log(said)
		labtest.Want(t, said, "Enrolled as rack", "Machine rack is Ready")
	})
	first, container := h.machine(t), h.runPod(t, "resident")
	unchanged := func(t *testing.T) {
		t.Helper()
		if m, now := h.machine(t), containerOf(t, "resident"); m.ID != first.ID || m.Enrolment.KeyHash != first.Enrolment.KeyHash || now != container {
			t.Errorf("machine %s with container %s became %s with %s", first.ID, container, m.ID, now)
		}
	}
	step(t, "joining again changes nothing", func() {
		labtest.Want(t, lab.Sh(t, "%s", h.add(marks)), "Machine rack is Ready")
		unchanged(t)
	})
	step(t, "an older agent is upgraded from the coordinator under its pods", func() {
		upgradeFromOlder(t, h)
		unchanged(t)
	})
	step(t, "a copy of the disk starts nothing, and is told to enrol anew", func() {
		clone := startHost(t, remote.HostRequest{Name: "clone", CopyOf: h.name})
		clone.await(t, "journalctl -u drover-agent | grep 'enrol this one as a new node'")
		clone.sh(t, "if ip link show drover0 || systemctl is-active drover-kubelet; then exit 1; fi")
		unchanged(t)
		labtest.Want(t, lab.Sh(t, "%s", clone.add("--accept-new-host-key")), "Machine clone is Ready")
		if m := clone.machine(t); m.OverlayIP == first.OverlayIP || m.Enrolment.WireGuardKey == first.Enrolment.WireGuardKey {
			t.Errorf("the copy shares the original's address or key: %+v", m)
		}
		unchanged(t)
	})
	step(t, "a Node that something deletes returns with its labels and taints", func() {
		lab.Sh(t, "kubectl delete node rack")
		want := "berlin rack-1 data self-managed dedicated " + first.ID.ProviderID() + " True"
		labtest.Eventually(t, patience, func() error {
			got, err := lab.Try(`kubectl get node rack -o jsonpath='{.metadata.labels.topology\.kubernetes\.io/region} {.metadata.labels.cfke\.io/zone} `+
				`{.metadata.labels.team} {.metadata.labels.cfke\.io/provider} {.spec.taints[*].key} {.spec.providerID} {.status.conditions[?(@.type=="Ready")].status}'`, "")
			if got != want {
				return fmt.Errorf("got %q, want %q: %w", got, want, err)
			}
			return nil
		})
	})
	step(t, "deleting uninstalls, and spares what is only mounted", func() {
		h.sh(t, `mkdir -p /srv/precious /var/lib/kubelet/left/over; echo keep >/srv/precious/file; mount --bind /srv/precious /var/lib/kubelet/left/over`)
		wantRefusal(t, h.command("drover-agent uninstall"), "drover machines delete rack")
		lab.Sh(t, "drover machines delete --yes rack")
		labtest.Eventually(t, patience, func() error {
			if after, err := h.try(footprint); after != before {
				return fmt.Errorf("before:\n%s\nafter:\n%.2000s\n%w", before, after, err)
			}
			return nil
		})
		h.sh(t, "grep keep /srv/precious/file")
	})
	step(t, "the host joins again as a new machine, here through sudo's password", func() {
		h.sh(t, "echo admin:secret | chpasswd; sed -i s/NOPASSWD:// /etc/sudoers.d/*")
		wantRefusal(t, h.add(""), "sudo wants a password")
		// script gives the command a terminal.
		said := lab.Feed(t, "script -qec '"+h.add("")+"' /dev/null", "secret\n")
		if labtest.Want(t, said, "Password for sudo", "Machine rack is Ready"); h.machine(t).ID == first.ID {
			t.Error("it has the deleted machine's ID")
		}
	})
}

func interruptAt(t *testing.T, script, stage string) {
	t.Helper()
	cmd := lab.Command(t.Context(), script)
	progress, err := cmd.StderrPipe()
	labtest.Check(t, err)
	labtest.Check(t, cmd.Start())
	var said strings.Builder
	for lines := bufio.NewScanner(progress); lines.Scan(); {
		if said.WriteString(lines.Text() + "\n"); strings.Contains(lines.Text(), stage) {
			labtest.Check(t, cmd.Process.Signal(os.Interrupt))
		}
	}
	if labtest.Want(t, said.String(), stage); cmd.Wait() == nil {
		t.Fatal("the command was not interrupted")
	}
}

func upgradeFromOlder(t *testing.T, h host) {
	t.Helper()
	current, older := h.machine(t).Enrolment.AgentVersion, filepath.Join(t.TempDir(), "drover-agent")
	lab.Sh(t, "cd %s; CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X drover.dev/drover/pkg/version.Version=0.0.1' -o %s ./agent", labtest.InCheckout(t, "."), older)
	h.put(t, older, "/usr/bin/drover-agent")
	h.sh(t, "systemctl restart drover-agent")
	labtest.Eventually(t, patience, func() error {
		if status, err := lab.Client.AgentUpgrade(t.Context()); len(status.Waiting) != 1 || status.Waiting[0] != api.MachineName(h.name) {
			return fmt.Errorf("%+v: %w", status, err)
		}
		return nil
	})
	labtest.Want(t, lab.Sh(t, "timeout %.0f drover agents upgrade 2>&1", patience.Seconds()), "Upgrading rack")
	if got := h.machine(t).Enrolment.AgentVersion; got != current {
		t.Errorf("the agent has version %s, want %s", got, current)
	}
}
