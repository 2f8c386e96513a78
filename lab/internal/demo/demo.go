// Package demo shows Drover's main job in a lab, with the commands that an operator would type. It fails if any of
// what it shows is not so.
package demo

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"drover.dev/drover/lab/internal/run"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/client"
)

// Fleet and Workload are the demo's manifests.
var (
	//go:embed fleet.yaml
	Fleet string
	//go:embed web.yaml
	Workload string
)

const (
	replicas = 2
	patience = 3 * time.Minute
)

// play is one run. After its first error, its steps do nothing.
type play struct {
	lab    remote.Lab
	info   remote.Info
	out    io.Writer
	drover *client.Client
	start  time.Time
	told   map[api.MachineID]int
	err    error
}

// Heading announces a step.
func Heading(out io.Writer, step int, title string) {
	_, _ = fmt.Fprintf(out, "\n== %d. %s\n\n", step, title)
}

// Play goes on from a lab that has just started without a Fleet.
func Play(ctx context.Context, lab remote.Lab, info remote.Info, out io.Writer) error {
	p := &play{lab: lab, info: info, out: out, told: map[api.MachineID]int{}}
	p.drover, p.err = client.New(info.Drover)
	p.show(ctx, "kubectl get nodes")
	p.feed(ctx, "drover apply -f -", Fleet)
	p.feed(ctx, "kubectl apply -f -", Workload)
	p.start = time.Now()

	p.heading(2, "The pods are pending, so Drover buys the cheapest machines that fit")
	p.follow(ctx, func(m api.Machine) bool { return m.Server.ID != "" })
	p.show(ctx, "drover-lab servers")

	p.heading(3, "Each server boots a stock image, installs the agent and joins")
	p.follow(ctx, func(m api.Machine) bool { return m.Phase == api.Ready })
	p.show(ctx, "drover status")

	p.heading(4, "The pods run, and talk to each other over WireGuard")
	p.show(ctx, "kubectl rollout status deployment web --timeout 3m | tail -n 1")
	p.show(ctx, "kubectl get pods -o wide")
	p.talk(ctx)

	p.heading(5, "The Deployment is scaled to zero, and the machines go")
	p.show(ctx, "kubectl scale deployment web --replicas 0")
	p.start = time.Now()
	p.follow(ctx, func(m api.Machine) bool { return m.Phase == api.Deleted })
	p.expect(ctx, "drover-lab servers -o json", "[]")
	p.show(ctx, "kubectl get nodes")
	p.show(ctx, "drover status")
	return p.err
}

func (p *play) say(format string, args ...any) {
	if p.err == nil {
		_, p.err = fmt.Fprintf(p.out, format+"\n", args...)
	}
}

func (p *play) heading(step int, title string) {
	if p.err == nil {
		Heading(p.out, step, title)
	}
}

func (p *play) quietly(ctx context.Context, command, input string) (output string) {
	if p.err == nil {
		cmd := p.lab.Shell(ctx, p.info, command)
		cmd.Stdin = strings.NewReader(input)
		output, p.err = run.Output(cmd)
	}
	return strings.TrimSpace(output)
}

func (p *play) feed(ctx context.Context, command, input string) {
	p.say("$ %s\n%s", command, p.quietly(ctx, command, input))
}

func (p *play) show(ctx context.Context, command string) { p.feed(ctx, command, "") }

// expect shows a command once its output holds what is wanted. Services and DNS take a moment to follow a new pod.
func (p *play) expect(ctx context.Context, command, want string) {
	if p.err != nil {
		return
	}
	var output string
	var failure error
	if wait.PollUntilContextTimeout(ctx, 500*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		output, failure = run.Output(p.lab.Shell(ctx, p.info, command))
		return failure == nil && strings.Contains(output, want), nil
	}) != nil {
		p.err = errors.Join(fmt.Errorf("`%s` printed %q instead of %q", command, output, want), failure, ctx.Err())
	}
	p.say("$ %s\n%s", command, strings.TrimSpace(output))
}

func (p *play) talk(ctx context.Context) {
	if p.info.Simulated {
		p.say("Simulated machines run no containers, so there is no traffic to show.")
		return
	}
	pods := strings.Fields(p.quietly(ctx, `kubectl get pods -o jsonpath='{range .items[*]}{.metadata.name} {.status.podIP} {end}'`, ""))
	if len(pods) != 2*replicas {
		p.err = errors.Join(p.err, fmt.Errorf("want %d running pods, found %v", replicas, pods))
		return
	}
	from, other, address := pods[0], pods[2], pods[3]
	p.expect(ctx, "kubectl logs "+from, "serving on "+from)
	for _, to := range []struct{ what, host, port, want string }{
		{"The other machine's pod, by address", address, "8080", other},
		{"The same pod, by Service name", "web", "80", other},
		{"The API server", "kubernetes", "443", "HTTPS server"},
		{"The outside", "web.lab.test", "80", "hello"},
	} {
		p.say("# %s", to.what)
		p.expect(ctx, fmt.Sprintf(`printf 'GET / HTTP/1.0\nHost: %[2]s\n\n' | kubectl exec -i %[1]s -- sh -c 'head -n 3 >/tmp/get; nc -w 3 %[2]s %[3]s </tmp/get | tail -n 1'`,
			from, to.host, to.port), to.want)
	}
}

// follow tells of each stage of the bought machines until all of them have arrived.
func (p *play) follow(ctx context.Context, arrived func(api.Machine) bool) {
	if p.err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	p.err = errors.Join(p.drover.Watch(ctx, func() (bool, error) {
		machines, err := p.drover.Machines(ctx, client.MachineFilter{Fleet: "hetzner", All: true})
		count := 0
		for _, m := range machines {
			for _, stage := range m.Stages[p.told[m.ID]:] {
				p.say("%5.1fs  %s  %s  %.4f %s an hour  %s", stage.At.Sub(p.start).Seconds(), m.Name, m.InstanceType, m.HourlyCost.Float(), m.Currency, stage.Phase)
			}
			if p.told[m.ID] = len(m.Stages); m.Phase == api.Failed {
				return true, fmt.Errorf("machine %s failed: %s", m.Name, m.Removal.Reason)
			}
			if arrived(m) {
				count++
			}
		}
		return count == replicas, err
	}), p.err)
}
