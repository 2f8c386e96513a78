package world

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"

	"drover.dev/drover/lab/internal/controlplane"
	"drover.dev/drover/lab/internal/run"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/client"
	"drover.dev/drover/pkg/wake"
)

// coordinator is a member of a simulated lab: a plain process, started again as systemd would.
type coordinator struct {
	dir string
	// The other members reach listen by way of relay, where the lab can cut them off.
	listen, relay string
	process       atomic.Pointer[run.Process]
}

type coordinators struct {
	all       []*coordinator
	partition partition
	drover    *client.Client
}

func (w *World) startCoordinators(ctx context.Context, apiServer string) error {
	if n := w.options.Coordinators; n < 1 || n > 7 {
		return fmt.Errorf("--coordinators %d is out of range: use 1, 3 or 5", n)
	}
	// Simulated machines install nothing, and the coordinator must not go upstream for them.
	mirror, err := w.publish("mirror", http.NotFoundHandler())
	if err != nil {
		return err
	}
	group := &coordinators{}
	for i := range w.options.Coordinators {
		c := &coordinator{dir: w.lab.Path("coordinator")}
		if i > 0 {
			c.dir += fmt.Sprint("-", i+1)
		}
		var listenErr, relayErr error
		c.listen, listenErr = controlplane.FreeAddress(ctx)
		// Thousands of agents share this process, and Raft's heartbeats must not queue behind them.
		if c.relay = c.listen; !w.options.StandIn {
			c.relay, relayErr = group.partition.relay(ctx, c)
		}
		if err := errors.Join(listenErr, relayErr); err != nil {
			return err
		}
		group.all = append(group.all, c)
	}
	for i, c := range group.all {
		setUp := []string{"join", "--server", group.all[0].listen, "--seal-key", filepath.Join(group.all[0].dir, "seal.key")}
		if i == 0 {
			setUp = []string{"init", "--kubeconfig", w.info.Kubeconfig, "--api-server", apiServer, "--pod-cidr", controlplane.PodCIDR, "--service-cidr", controlplane.ServiceCIDR, "--mirror", mirror}
		}
		program := filepath.Join(w.options.Bin, "drover-coordinator")
		if err := run.Command(ctx, program, append(setUp, "--data-dir", c.dir, "--listen", c.listen, "--advertise", c.listen, "--member-address", c.relay)...); err != nil {
			return err
		}
		go c.keepRunning(ctx, program, mirror, cmp.Or(w.options.RestartAfter, time.Second))
		if err := w.awaitMembers(ctx, group, i+1); err != nil {
			return err
		}
	}
	w.killLeader = func(ctx context.Context) error {
		// A stand-in's gigabytes share this heap, and collecting them would stall it in the middle of the failover.
		runtime.GC()
		return group.kill(ctx, 0)
	}
	remote.KillMember.Handle(w.commands, func(ctx context.Context, number int) (remote.None, error) {
		return remote.None{}, group.kill(ctx, number)
	})
	remote.ProcessID.Handle(w.commands, func(ctx context.Context, number int) (int, error) {
		c, err := group.numbered(ctx, number)
		if err != nil {
			return 0, err
		}
		return c.process.Load().PID(), nil
	})
	remote.Isolate.Handle(w.commands, func(ctx context.Context, number int) (int, error) {
		c, err := group.numbered(ctx, number)
		group.partition.isolate(c)
		return slices.Index(group.all, c) + 1, err
	})
	remote.Heal.Handle(w.commands, func(context.Context, remote.None) (remote.None, error) {
		group.partition.isolate(nil)
		return remote.None{}, nil
	})
	return nil
}

func (c *coordinator) keepRunning(ctx context.Context, program, mirror string, pause time.Duration) {
	for ok := true; ok; ok = wake.Sleep(ctx, pause) {
		cmd := exec.CommandContext(ctx, program, "run", "--data-dir", c.dir)
		// Whatever is not for loopback, such as an image lookup, ends at the mirror.
		cmd.Env = append(os.Environ(), "HTTPS_PROXY="+mirror, "HTTP_PROXY="+mirror, "NO_PROXY=", "no_proxy=")
		if process, err := run.Start(cmd, c.dir+".log"); err == nil {
			c.process.Store(process)
			<-process.Done
		}
	}
}

// awaitMembers waits until so many members are in order, and tells the lab's users of them.
func (w *World) awaitMembers(ctx context.Context, group *coordinators, count int) error {
	config, err := os.ReadFile(filepath.Join(group.all[0].dir, "admin.yaml"))
	if err := errors.Join(err, yaml.Unmarshal(config, &w.info.Drover)); err != nil {
		return err
	}
	for _, c := range group.all[1:count] {
		w.info.Drover.Servers = append(w.info.Drover.Servers, "https://"+c.listen)
	}
	if group.drover, err = client.New(w.info.Drover); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		members, _ := group.drover.Members(ctx)
		status, err := group.drover.Status(ctx)
		fit := slices.DeleteFunc(members, func(m api.Member) bool { return m.Trouble != "" || len(m.Servers) == 0 })
		return err == nil && len(status.Warnings) == 0 && len(fit) == count, nil
	})
}

// numbered returns a coordinator, or with 0 the leader.
func (g *coordinators) numbered(ctx context.Context, number int) (*coordinator, error) {
	if number == 0 && len(g.all) == 1 {
		number = 1
	}
	if number == 0 {
		members, err := g.drover.Members(ctx)
		if err != nil {
			return nil, err
		}
		number = 1 + slices.IndexFunc(g.all, func(c *coordinator) bool {
			return slices.ContainsFunc(members, func(m api.Member) bool { return m.Leader && m.Address == c.relay })
		})
	}
	if number < 1 || number > len(g.all) {
		return nil, errors.New("the lab runs no such coordinator")
	}
	return g.all[number-1], nil
}

func (g *coordinators) kill(ctx context.Context, number int) error {
	c, err := g.numbered(ctx, number)
	if err == nil {
		c.process.Load().Kill()
	}
	return err
}
