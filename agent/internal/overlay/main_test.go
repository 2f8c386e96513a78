//go:build real

// The tests run the overlay on hosts that are network namespaces, around a router with no route out. They use the
// kernel's WireGuard where it has one, and wireguard-go elsewhere.
package overlay_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"drover.dev/drover/agent/internal/overlay"
	"drover.dev/drover/agent/internal/podnet"
	"drover.dev/drover/pkg/api"
)

var (
	role     = flag.String("role", "", "what this process is, when the tests have started it")
	patience = flag.Duration("patience", 200*time.Millisecond, "how long a peer may take to answer a probe")
)

func TestMain(m *testing.M) {
	flag.Parse()
	ctx := context.Background()
	var err error
	switch *role {
	case "":
		err = isolate(ctx)
	case "tests":
		if err = errors.Join(unix.Mount("proc", "/proc", "proc", 0, ""), unix.Mount("tmpfs", "/run", "tmpfs", 0, "")); err == nil {
			os.Exit(m.Run())
		}
	case "agent":
		err = actAsAgent(ctx)
	case "wireguard":
		err = overlay.ServeUserspace(ctx)
	case "remove":
		err = errors.Join(overlay.Remove(ctx), podnet.RemoveForwarding(ctx))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// isolate runs the tests in namespaces of their own, which take every link, mount and process along when they end.
func isolate(ctx context.Context) error {
	cmd := exec.CommandContext(ctx, os.Args[0], append(os.Args[1:], "-role=tests", "-test.parallel=4")...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWPID | unix.CLONE_NEWNET, Unshareflags: unix.CLONE_NEWNS, Pdeathsig: unix.SIGKILL}
	return cmd.Run()
}

// said is a line from an agent: the outcome of an Apply, or its paths.
type said struct {
	Applied bool
	Error   string
	Paths   []api.Path
}

// actAsAgent applies each Config that it reads.
func actAsAgent(ctx context.Context) error {
	var mu sync.Mutex
	say := func(s said) {
		mu.Lock()
		defer mu.Unlock()
		_ = json.NewEncoder(os.Stdout).Encode(s)
	}
	o := overlay.New(*patience, startUserspace)
	go o.Watch(ctx, func(paths []api.Path) { say(said{Paths: paths}) })
	for orders := json.NewDecoder(os.Stdin); orders.More(); {
		var cfg overlay.Config
		if err := orders.Decode(&cfg); err != nil {
			return err
		}
		outcome := said{Applied: true}
		if _, err := o.Apply(ctx, cfg); err != nil {
			outcome.Error = err.Error()
		} else if cfg.Desired.PodCIDR.IsValid() {
			if err := podnet.AllowForwarding(ctx, overlay.Interface, cfg.Desired.PodCIDR); err != nil {
				outcome.Error = err.Error()
			}
		}
		say(outcome)
	}
	return nil
}

func startUserspace(ctx context.Context) error {
	if err := exec.CommandContext(ctx, os.Args[0], "-role=wireguard").Start(); err != nil {
		return err
	}
	for range 3000 {
		_, linkErr := netlink.LinkByName(overlay.Interface)
		if _, err := overlay.Health(); linkErr == nil && err == nil {
			return nil
		}
		time.Sleep(10 * time.Millisecond)
	}
	return errors.New("wireguard-go did not start")
}
