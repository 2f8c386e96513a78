// Package labtest runs tests against a lab. A package's tests share one lab, started by Main, and run one after another.
//
// Such tests carry the build tag `simulated` or `real`, and need `make build` or `make deb` to have run.
package labtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/kubernetes"

	"drover.dev/drover/lab/internal/controlplane"
	"drover.dev/drover/lab/internal/run"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/client"
)

// Lab is a running lab, with clients for what runs in it.
type Lab struct {
	remote.Lab
	remote.Info
	Client *client.Client
	Kube   kubernetes.Interface
}

// Checkout returns the root of the checkout that the caller runs in.
func Checkout() (string, error) {
	dir, err := os.Getwd()
	for err == nil {
		if _, err := os.Stat(filepath.Join(dir, "nfpm.yaml")); err == nil {
			return dir, nil
		}
		if dir = filepath.Dir(dir); dir == "/" {
			err = errors.New("this runs only inside a checkout of Drover")
		}
	}
	return "", err
}

// Start brings up a lab of its own, apart from one that a user has running. The caller takes it Down.
func Start(ctx context.Context, o remote.Options) (*Lab, error) {
	root, rootErr := Checkout()
	usual, labErr := remote.Default()
	if err := errors.Join(rootErr, labErr); err != nil {
		return nil, err
	}
	o.Bin, o.Dist, o.Coordinators = filepath.Join(root, "bin"), filepath.Join(root, "dist"), max(o.Coordinators, 1)
	if o.Clouds == nil {
		o.Clouds = []api.Provider{api.Hetzner}
	}
	l := &Lab{Lab: usual + "-test"}
	// A run that was killed may have left its lab.
	err := l.Down(ctx)
	if err != nil {
		return nil, err
	}
	if l.Info, err = l.Up(ctx, o, os.Stderr); err != nil {
		return nil, err
	}
	var clientErr, kubeErr error
	l.Client, clientErr = client.New(l.Drover)
	l.Kube, kubeErr = controlplane.Client(l.Kubeconfig)
	return l, errors.Join(clientErr, kubeErr)
}

// Main is a package's TestMain: it starts a lab, stores it in *lab, runs the tests and takes the lab down.
func Main(m *testing.M, lab **Lab, o remote.Options) {
	ctx := context.Background()
	l, err := Start(ctx, o)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	*lab = l
	status := m.Run()
	if status != 0 {
		fmt.Fprintf(os.Stderr, "The end of the coordinator's log:\n%s\n", l.coordinatorLog(ctx))
	}
	if err := l.Down(ctx); err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func (l *Lab) coordinatorLog(ctx context.Context) string {
	cmd := l.Exec(ctx, controlplane.Host, "journalctl", "--no-pager", "-n", "60", "-u", "drover-coordinator")
	if l.Simulated {
		cmd = l.Command(ctx, `tail -n 60 "$DROVER_LAB_DIR"/coordinator*.log`)
	}
	log, _ := cmd.CombinedOutput()
	return string(log)
}

// Command returns a shell script that finds drover, drover-lab and kubectl pointed at the lab.
func (l *Lab) Command(ctx context.Context, script string) *exec.Cmd {
	return l.Shell(ctx, l.Info, script)
}

// Try runs a script with text on its standard input, and returns its trimmed output.
func (l *Lab) Try(script, input string) (string, error) {
	// Not the test's context, which has ended by the time that clean-ups run.
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	cmd := l.Command(ctx, script)
	cmd.Stdin = strings.NewReader(input)
	out, err := run.Output(cmd)
	return strings.TrimSpace(out), err
}

// Feed is Try, failing the test if the script fails.
func (l *Lab) Feed(tb testing.TB, script, input string) string {
	tb.Helper()
	out, err := l.Try(script, input)
	Check(tb, err)
	return out
}

// Sh formats a script, runs it, and fails the test if it fails.
func (l *Lab) Sh(tb testing.TB, format string, args ...any) string {
	tb.Helper()
	return l.Feed(tb, fmt.Sprintf(format, args...), "")
}

// Bought returns the machines that belong to a Fleet and are not gone.
func (l *Lab) Bought(ctx context.Context) (bought []api.Machine, err error) {
	machines, err := l.Client.Machines(ctx, client.MachineFilter{})
	for _, m := range machines {
		if !m.SelfManaged() {
			bought = append(bought, m)
		}
	}
	return bought, err
}
