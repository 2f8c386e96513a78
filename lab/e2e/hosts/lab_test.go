//go:build real

// Package hosts tests the operator's own servers, against real sshd, sudo, apt, systemd and Docker.
package hosts

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing"
	"time"

	"drover.dev/drover/lab/internal/supplies"
	"drover.dev/drover/lab/labtest"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/bootscript"
)

// patience is far above what any step takes on an idle machine.
const patience = 2 * time.Minute

var lab *labtest.Lab

func TestMain(m *testing.M) {
	err := supplies.Cache{Progress: os.Stderr}.HostPackages(context.Background(), map[string]string{
		"ssh": "openssh-client", "script": "bsdutils", "gpg": "gpg", "gpg-agent": "gpg-agent", "apt-ftparchive": "apt-utils",
		"qemu-aarch64-static": "qemu-user-static",
	})
	if err != nil {
		log.Fatal(err)
	}
	labtest.Main(m, &lab, remote.Options{NoFleets: true})
}

// host is a machine of the lab, and the home of an operator who logs in to it.
type host struct {
	remote.SSHHost
	name, home string
}

func startHost(t *testing.T, request remote.HostRequest) host {
	t.Helper()
	login, err := remote.StartHost.Call(t.Context(), lab.Lab, request)
	labtest.Check(t, err)
	h := host{SSHHost: login, name: request.Name, home: t.TempDir()}
	t.Cleanup(func() {
		if t.Failed() {
			journal, _ := h.try("journalctl --no-pager -o cat -n 25 -u drover-join -u drover-agent -u drover-uninstall -u docker; tail /var/log/cloud-init-output.log; drover-agent doctor || true")
			t.Logf("%s:\n%s", h.name, journal)
		}
		_, _ = remote.RemoveHost.Call(context.Background(), lab.Lab, h.name)
	})
	return h
}

func (h host) command(script string) string {
	return "drover-lab exec " + h.name + " -- sh -ec " + bootscript.Quote(script)
}

func (h host) try(script string) (string, error) { return lab.Try(h.command(script), "") }

func (h host) sh(t *testing.T, script string) string {
	t.Helper()
	return lab.Feed(t, h.command(script), "")
}

// await repeats a script until it succeeds.
func (h host) await(t *testing.T, script string) {
	t.Helper()
	labtest.Eventually(t, patience, func() error {
		_, err := h.try(script)
		return err
	})
}

// put copies a file to the host.
func (h host) put(t *testing.T, from, to string) {
	t.Helper()
	lab.Sh(t, "%s <%s", h.command("cat >"+to+".new; chmod +x "+to+".new; mv "+to+".new "+to), from)
}

// add returns the command that joins the host over SSH.
func (h host) add(flags string) string {
	return fmt.Sprintf("HOME=%s exec drover machines add --host %s --ssh-port %d --ssh-username %s --ssh-key %s %s", h.home, h.Host, h.Port, h.User, h.Key, flags)
}

func (h host) machine(t *testing.T) api.Machine {
	t.Helper()
	m, err := lab.Client.Machine(t.Context(), api.MachineName(h.name))
	labtest.Check(t, err)
	return m
}

// runPod returns once a pod runs on the host, with its container's ID.
func (h host) runPod(t *testing.T, name string) string {
	t.Helper()
	lab.Sh(t, `kubectl run %s --image %s --overrides '{"spec": {"nodeName": "%s", "terminationGracePeriodSeconds": 0}}' -- sleep 3600
kubectl wait --for condition=Ready --timeout %s pod/%[1]s`, name, lab.Image, h.name, patience)
	return containerOf(t, name)
}

func containerOf(t *testing.T, pod string) string {
	t.Helper()
	return lab.Sh(t, "kubectl exec %s -- true; kubectl get pod %[1]s -o jsonpath='{.status.containerStatuses[0].containerID}'", pod)
}

// wantRefusal runs a script that has to fail, and to say these things.
func wantRefusal(t *testing.T, script string, parts ...string) {
	t.Helper()
	said, err := lab.Try("exec 2>&1; "+script, "")
	if err == nil {
		t.Fatalf("it did not fail:\n%s", said)
	}
	labtest.Want(t, said, parts...)
}

// step runs one part of a story, which the next parts build on.
func step(t *testing.T, name string, part func()) {
	t.Helper()
	t.Log(name)
	if part(); t.Failed() {
		t.FailNow()
	}
}

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	labtest.Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
	labtest.Check(t, os.WriteFile(path, []byte(content), 0o600))
}
