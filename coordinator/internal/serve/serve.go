// Package serve runs a coordinator from its data directory.
package serve

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"golang.org/x/sync/errgroup"

	"drover.dev/drover/coordinator/internal/app"
	"drover.dev/drover/coordinator/internal/artifacts"
	"drover.dev/drover/coordinator/internal/cloud/drivers"
	"drover.dev/drover/coordinator/internal/config"
	"drover.dev/drover/coordinator/internal/images"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/members"
	"drover.dev/drover/coordinator/internal/peer"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/drain"
	"drover.dev/drover/pkg/wake"
	"drover.dev/drover/pkg/watchdog"
)

// Run serves until ctx ends, and then hands the leadership on before it stops.
func Run(ctx context.Context, dir config.Dir) (err error) {
	cfg, err := dir.Load()
	if err != nil {
		return err
	}
	edges, err := connect(dir, cfg)
	if err != nil {
		return err
	}
	link, linkErr := peer.New(edges.Key, cfg.Group)
	kubeconfig, readErr := os.ReadFile(dir.Path(config.Kubeconfig))
	if err := errors.Join(linkErr, readErr); err != nil {
		return err
	}
	if edges.Store, err = store.Open(dir.Store(cfg, link)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, edges.Store.Close()) }()
	edges.Members = members.New(members.Config{
		Store: edges.Store, Link: link, Group: cfg.Group, Address: cfg.Address, Servers: cfg.Servers,
		Welcome: members.Welcome{Group: cfg.Group, Kubeconfig: kubeconfig, Mirror: cfg.Mirror},
	})
	return member(ctx, cfg, edges, func(ctx context.Context, coordinator *app.App) {
		if _, err := daemon.SdNotify(false, daemon.SdNotifyReady); err != nil {
			slog.Warn("cannot tell systemd that the coordinator is ready", "error", err)
		}
		keepCAFile(ctx, dir, coordinator)
	})
}

// member runs a coordinator on edges that are open, and calls ready once it answers operators.
func member(ctx context.Context, cfg config.Config, edges app.Edges, ready func(context.Context, *app.App)) error {
	running, stop := context.WithCancelCause(edges.Store.Sound())
	defer stop(nil)
	defer context.AfterFunc(ctx, func() {
		edges.Members.StepDown()
		stop(errStopped)
	})()
	group, running := errgroup.WithContext(running)
	// The other members must be let in first: the records, with the API's certificate, may have to come from them.
	front, err := listen(running, group, cfg.Listen, edges.Members)
	if err != nil {
		return err
	}
	go watchdog.Feed(running)
	group.Go(func() error {
		if err := edges.Members.CatchUp(running); err != nil {
			return err
		}
		coordinator, err := app.New(edges)
		if err != nil {
			return err
		}
		if err := front.open(coordinator, cfg.Servers); err != nil {
			return err
		}
		slog.Info("serving", "address", cfg.Listen, "member", cfg.Member)
		group.Go(func() error { return edges.Members.Run(running) })
		group.Go(func() error {
			ready(running, coordinator)
			return nil
		})
		coordinator.Run(running)
		return nil
	})
	_ = group.Wait() // the first error is the context's cause
	if err := context.Cause(running); !errors.Is(err, errStopped) {
		return err
	}
	return nil
}

var errStopped = errors.New("stopped")

func connect(dir config.Dir, cfg config.Config) (edges app.Edges, err error) {
	edges = app.Edges{
		NewDriver: drivers.New, Packages: cfg.Packages, Registries: images.Transport(),
		Artifacts: &artifacts.Cache{Dir: dir.Path("software"), Mirror: cfg.Mirror},
	}
	if edges.Key, err = dir.Key(); err != nil {
		return edges, err
	}
	restConfig, client, err := kube.Connect(dir.Path(config.Kubeconfig))
	if err != nil {
		return edges, err
	}
	edges.Kube = client
	edges.Drainer, err = drain.New(restConfig)
	return edges, err
}

// keepCAFile keeps ca.crt true through rotations, for whatever else on this host reads it.
func keepCAFile(ctx context.Context, dir config.Dir, coordinator *app.App) {
	written, _ := os.ReadFile(dir.Path(config.CACert)) // a newcomer has none
	wake.Loop(ctx, time.Hour, func(context.Context) {
		if pem := coordinator.CA.PEM(); string(pem) != string(written) && dir.Write(config.CACert, pem) == nil {
			written = pem
		}
	}, &coordinator.Store.Changed)
}
