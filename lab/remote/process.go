package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"drover.dev/drover/lab/internal/container"
	"drover.dev/drover/lab/internal/supplies"
	"drover.dev/drover/pkg/wake"
)

// OptionsFile tells the lab's process what to start, and marks the directory as a lab's.
const OptionsFile = "lab.json"

// pid returns the lab's process, or 0. An ID from an old file that has passed to another program does not count.
func (l Lab) pid() int {
	text, _ := os.ReadFile(l.Path("lab.pid"))
	pid, _ := strconv.Atoi(string(text))
	command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	if !strings.HasSuffix(string(command), "\x00serve\x00"+string(l)+"\x00") {
		return 0
	}
	return pid
}

func prepare(ctx context.Context, o Options, progress io.Writer) error {
	cache, err := supplies.Default(progress)
	if err != nil {
		return err
	}
	if o.Simulated {
		_, kubernetesErr := cache.Kubernetes(ctx, supplies.KubernetesVersion)
		_, etcdErr := cache.Etcd(ctx)
		return errors.Join(kubernetesErr, etcdErr)
	}
	if os.Geteuid() != 0 {
		return errors.New("real machines need root: use sudo, or pass --simulated")
	}
	_, err = cache.Machines(ctx)
	return err
}

// Up starts the lab in a process of its own, and returns when it is ready.
func (l Lab) Up(ctx context.Context, o Options, progress io.Writer) (Info, error) {
	if l.pid() != 0 {
		return Info{}, fmt.Errorf("a lab is already running in %s: use it, or stop it with `drover-lab down`", l)
	}
	options, err := json.Marshal(o)
	if err := errors.Join(err, prepare(ctx, o, progress)); err != nil {
		return Info{}, err
	}
	if err := l.Down(ctx); err != nil {
		return Info{}, err
	}
	// Not 0700: a machine's services that are not root have to reach their files through it.
	if err := errors.Join(os.MkdirAll(string(l), 0o711), os.WriteFile(l.Path(OptionsFile), options, 0o600)); err != nil {
		return Info{}, err
	}
	info, err := l.start(ctx, o, progress)
	if err != nil && os.Getenv("DROVER_LAB_KEEP") == "" {
		err = errors.Join(err, l.Down(context.WithoutCancel(ctx)))
	}
	return info, err
}

func (l Lab) start(ctx context.Context, o Options, progress io.Writer) (Info, error) {
	log, err := os.Create(l.Path("lab.log"))
	if err != nil {
		return Info{}, err
	}
	defer log.Close()
	cmd := exec.CommandContext(context.WithoutCancel(ctx), filepath.Join(o.Bin, "drover-lab"), "serve", string(l))
	cmd.Stderr, cmd.SysProcAttr = log, &syscall.SysProcAttr{Setsid: true}
	if !o.Simulated {
		// However the lab's process ends, the kernel then takes every machine, mount and network with it.
		cmd.SysProcAttr.Cloneflags, cmd.SysProcAttr.Unshareflags = syscall.CLONE_NEWPID, syscall.CLONE_NEWNS
	}
	steps, err := cmd.StdoutPipe()
	if err := errors.Join(err, cmd.Start()); err != nil {
		return Info{}, fmt.Errorf("%w: run `make build` first", err)
	}
	if err := os.WriteFile(l.Path("lab.pid"), []byte(strconv.Itoa(cmd.Process.Pid)), 0o600); err != nil {
		return Info{}, errors.Join(err, cmd.Process.Kill())
	}
	defer context.AfterFunc(ctx, func() { _ = steps.Close() })()
	// The lab closes its output when it is ready, or has failed.
	_, _ = io.Copy(progress, steps)
	go func() { _ = cmd.Wait() }()
	info, err := GetInfo.Call(ctx, l, None{})
	if err != nil && ctx.Err() == nil {
		said, _ := os.ReadFile(l.Path("lab.log"))
		return info, fmt.Errorf("the lab did not start:\n%s", said[max(len(said)-5000, 0):])
	}
	return info, err
}

// Down stops the lab and removes all that it made. It is safe when none is running.
func (l Lab) Down(ctx context.Context) error {
	if _, err := os.Stat(l.Path(OptionsFile)); errors.Is(err, fs.ErrNotExist) {
		if entries, _ := os.ReadDir(string(l)); len(entries) > 0 {
			return fmt.Errorf("%s holds files that are not a lab's: set DROVER_LAB_DIR to an empty directory", l)
		}
		return nil
	}
	if pid := l.pid(); pid != 0 {
		_ = syscall.Kill(pid, syscall.SIGTERM)
		for deadline := time.Now().Add(15 * time.Second); l.pid() != 0 && wake.Sleep(ctx, 50*time.Millisecond); {
			if time.Now().After(deadline) {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}
	}
	if err := container.RemoveCgroups(ctx, container.Cgroup(string(l))); err != nil {
		return err
	}
	return os.RemoveAll(string(l))
}

// Real reports whether the lab is running with real machines.
func (l Lab) Real() bool {
	_, err := os.Stat(container.RuncRoot(string(l)))
	return err == nil && l.pid() != 0
}

// Exec returns a command that runs inside a real machine.
func (l Lab) Exec(ctx context.Context, machine string, command ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "nsenter", append([]string{
		"--target", strconv.Itoa(l.pid()), "--mount", "--pid", "runc", "--root", container.RuncRoot(string(l)), "exec", machine,
	}, command...)...)
}
