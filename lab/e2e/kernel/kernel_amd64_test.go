//go:build real

// Package kernel_test runs the overlay's tests on Debian's kernel under QEMU. That kernel has what the host's may lack:
// WireGuard, bonding and nftables' queue. The guest has no network card.
package kernel_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"drover.dev/drover/lab/internal/run"
	"drover.dev/drover/lab/internal/supplies"
	"drover.dev/drover/lab/labtest"
)

var inGuest = []string{
	"TestABondedHostOnKernelWireGuardLosesALink", "TestNetworkPolicyIsEnforced", "TestAPathThatStartsThroughARelayBecomesDirect",
}

func TestOnDebiansKernel(t *testing.T) {
	ctx, work := t.Context(), t.TempDir()
	root, cache := labtest.Must(labtest.Checkout())(t), labtest.Must(supplies.Default(os.Stderr))(t)
	stock, kernel := labtest.Must(cache.Machines(ctx))(t).Stock, labtest.Must(cache.DebianKernel(ctx))(t)
	enforcer := labtest.Must(cache.PolicyEnforcer(ctx, filepath.Join(root, "bin")))(t)
	const prepare = `cd "$1"
CGO_ENABLED=0 go test -c -tags real,qemu -ldflags '-s -w' -o "$2/overlay.test" ./agent/internal/overlay
cp "$3" "$2/netpol"
echo "/mnt/overlay.test -patience 1s -test.v -test.timeout 10m -test.run '$4'" >"$2/run"`
	if err := run.Script(ctx, prepare, root, work, enforcer, strings.Join(inGuest, "|")); err != nil {
		t.Fatal(err)
	}
	share := func(tag, path string) string {
		return "local,security_model=none,readonly=on,mount_tag=" + tag + ",path=" + path
	}
	log := filepath.Join(t.TempDir(), "console")
	guest := labtest.Must(run.Start(exec.CommandContext(ctx, "qemu-system-x86_64", "-accel", "tcg", "-smp", "2", "-m", "1536", "-nic", "none", "-nographic", "-no-reboot",
		"-kernel", filepath.Join(kernel, "vmlinuz"), "-initrd", filepath.Join(kernel, "initrd"), "-virtfs", share("root", stock), "-virtfs", share("work", work),
		"-append", "console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests"), log))(t)
	<-guest.Done
	console := string(labtest.Must(os.ReadFile(log))(t))
	t.Log(console)
	if !strings.Contains(console, "the guest's exit status is 0") {
		t.Fatal("the guest failed")
	}
	for _, name := range inGuest {
		if !strings.Contains(console, "--- PASS: "+name) {
			t.Errorf("%s has not passed", name)
		}
	}
}
