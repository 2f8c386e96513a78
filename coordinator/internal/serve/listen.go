package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"drover.dev/drover/coordinator/internal/app"
	"drover.dev/drover/coordinator/internal/members"
	"drover.dev/drover/coordinator/internal/web"
	"drover.dev/drover/pkg/api"
)

// front is the coordinator's one port. It lets in members alone until it is opened.
type front struct {
	members http.Handler
	public  atomic.Pointer[public]
	// handshakes are paced, so that the agents who all come over after a failover leave the new leader time to work.
	handshakes *rate.Limiter
}

type public struct {
	http.Handler
	tls *tls.Config
}

func listen(ctx context.Context, group *errgroup.Group, address string, own *members.Group) (*front, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: free the port, or change `listen` in config.yaml", err)
	}
	f := &front{members: own.Handler(), handshakes: rate.NewLimiter(rate.Limit(400*runtime.GOMAXPROCS(0)), 200)}
	server := &http.Server{
		Handler: f, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		BaseContext: func(net.Listener) context.Context { return ctx },
		// Every port scan and TCP probe would be a line.
		ErrorLog: slog.NewLogLogger(quietHandshakes{slog.Default().Handler()}, slog.LevelWarn),
		// Each agent has a connection, whose header table would fill up with dates.
		HTTP2: &http.HTTP2Config{SendPingTimeout: time.Minute, MaxEncoderHeaderTableSize: 256},
	}
	own.Link.Attach(server, f.configFor)
	group.Go(func() error {
		if err := server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		return server.Close()
	})
	return f, nil
}

type quietHandshakes struct{ slog.Handler }

func (q quietHandshakes) Handle(ctx context.Context, r slog.Record) error {
	if strings.Contains(r.Message, "TLS handshake error") && !strings.Contains(r.Message, "certificate") {
		return nil
	}
	return q.Handler.Handle(ctx, r)
}

func (f *front) open(coordinator *app.App, servers []string) error {
	hosts := []string{"localhost", "127.0.0.1", "::1"}
	for _, server := range servers {
		u, err := url.Parse(server)
		if err != nil {
			return fmt.Errorf("`servers` in config.yaml: %w", err)
		}
		hosts = append(hosts, u.Hostname())
	}
	config, err := coordinator.CA.ServerTLS(hosts, time.Now())
	if err == nil {
		f.public.Store(&public{Handler: coordinator.Handler(), tls: config})
	}
	return err
}

func (f *front) configFor(hello *tls.ClientHelloInfo) (*tls.Config, error) {
	if p := f.public.Load(); p != nil {
		if err := f.handshakes.Wait(hello.Context()); err != nil {
			return nil, err
		}
		return p.tls.GetConfigForClient(hello)
	}
	return nil, errors.New("still catching up")
}

func (f *front) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch p := f.public.Load(); {
	case p != nil:
		p.ServeHTTP(w, r)
	case strings.HasPrefix(r.URL.Path, members.Prefix):
		f.members.ServeHTTP(w, r)
	default:
		web.Fail(w, api.ErrNoLeader)
	}
}
