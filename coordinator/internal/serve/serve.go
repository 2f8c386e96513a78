// Package serve runs a coordinator from its data directory.
package serve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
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
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/seal"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/drain"
	"drover.dev/drover/pkg/watchdog"
)

// Run serves until ctx ends.
func Run(ctx context.Context, dir config.Dir) (err error) {
	cfg, err := dir.Load()
	if err != nil {
		return err
	}
	edges, err := connect(dir, cfg)
	if err != nil {
		return err
	}
	if edges.Store, err = store.Open(store.Config{Dir: string(dir), ID: cfg.Member}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, edges.Store.Close()) }()
	if err := edges.Store.CatchUp(ctx); err != nil {
		return err
	}
	coordinator, err := app.New(edges)
	if err != nil {
		return err
	}
	return listen(ctx, coordinator, cfg.Listen)
}

func connect(dir config.Dir, cfg config.Config) (app.Edges, error) {
	edges := app.Edges{NewDriver: drivers.New, Packages: cfg.Packages, Artifacts: &artifacts.Cache{Dir: dir.Path("software"), Mirror: cfg.Mirror}}
	edges.Registries = images.Transport()
	raw, err := os.ReadFile(dir.Path(config.SealKey))
	if err != nil {
		return edges, err
	}
	if edges.Key, err = seal.NewKey(raw); err != nil {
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

func listen(ctx context.Context, coordinator *app.App, address string) error {
	hosts := []string{"localhost", "127.0.0.1", "::1"}
	for _, server := range records.ClusterOf(coordinator.Store.State()).Servers {
		if u, err := url.Parse(server); err == nil {
			hosts = append(hosts, u.Hostname())
		}
	}
	tlsConfig, err := coordinator.CA.ServerTLS(hosts, time.Now())
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return fmt.Errorf("%w: free the port, or change `listen` in config.yaml", err)
	}
	group, ctx := errgroup.WithContext(ctx)
	server := &http.Server{
		Handler: coordinator.Handler(), TLSConfig: tlsConfig, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx },
		ErrorLog:    slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
		HTTP2:       &http.HTTP2Config{SendPingTimeout: time.Minute},
	}
	group.Go(func() error {
		if err := server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		coordinator.Run(ctx)
		return server.Close()
	})
	slog.Info("serving", "address", listener.Addr())
	go watchdog.Feed(ctx)
	if _, err := daemon.SdNotify(false, daemon.SdNotifyReady); err != nil {
		slog.Warn("cannot tell systemd that the coordinator is ready", "error", err)
	}
	return group.Wait()
}
