package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"drover.dev/drover/coordinator/internal/backup"
	"drover.dev/drover/coordinator/internal/config"
	"drover.dev/drover/coordinator/internal/members"
	"drover.dev/drover/coordinator/internal/peer"
	"drover.dev/drover/coordinator/internal/pool"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/seal"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/client"
)

// Join makes the data directory of a further member, which the leader fills once it runs.
func Join(ctx context.Context, o Options, key *seal.Key, member string) error {
	return o.fill(func() error {
		address, err := hostPort("--server", member, defaultPort)
		if err != nil {
			return err
		}
		link, err := peer.New(key, "")
		if err != nil {
			return err
		}
		defer func() { _ = link.Close() }()
		application := members.Application{ID: o.Member, Address: o.Address, Format: store.FormatVersion}
		welcome, err := link.Client(address).Call[members.Welcome](ctx, http.MethodPost, members.PathAdmit, application)
		if err != nil && api.StatusOf(err) == 0 {
			return fmt.Errorf("%w\nCheck that a member runs at %s, and that --seal-key is a copy of its seal.key", err, address)
		}
		if err != nil {
			return err
		}
		if o.Group = welcome.Group; o.Mirror == "" {
			o.Mirror = welcome.Mirror
		}
		if err := store.CreateEmpty(string(o.Dir)); err != nil {
			return err
		}
		return o.save(key, welcome.Kubeconfig)
	})
}

// Restore makes the data directory of a lone member from a backup. Autoscaling is paused, because the records lack
// whatever has happened since.
func Restore(ctx context.Context, o Options, key *seal.Key, b backup.Backup) error {
	return o.fill(func() error {
		admin, clientset, err := o.connect()
		if err != nil {
			return err
		}
		kubeconfig, err := grant(ctx, admin, clientset)
		if err != nil {
			return err
		}
		return o.create(ctx, key, kubeconfig, b.State, func(s *store.Store) (client.Config, error) {
			return s.Decide(ctx, func(tx *store.Tx) (client.Config, error) { return Resume(tx, o.Servers, time.Now()) })
		})
	})
}

// Resume readies restored records for use at new addresses, and returns the administrator's configuration.
func Resume(tx *store.Tx, servers []string, now time.Time) (client.Config, error) {
	cluster := *records.ClusterOf(tx.State)
	cluster.Servers = servers
	records.PutCluster(tx, &cluster)
	records.MarkRestored(tx, now)
	if err := pool.SetPaused(tx, pool.AllFleets, true, now); err != nil {
		return client.Config{}, err
	}
	return members.NewAdmin(tx, 0, now)
}

// Recover makes a stopped member the only one, when the others are lost for good.
func Recover(ctx context.Context, dir config.Dir) (err error) {
	cfg, err := dir.Load()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, keepOwner(dir)) }()
	if err := store.Recover(dir.Store(cfg, nil)); err != nil {
		return err
	}
	cfg.Group = newGroup()
	if err := dir.Save(cfg); err != nil {
		return err
	}
	return withStore(ctx, dir, cfg, func(s *store.Store) error {
		// The others may have committed what this member never heard of.
		return s.Update(ctx, func(tx *store.Tx) error {
			records.MarkRestored(tx, time.Now())
			return nil
		})
	})
}

// AdminConfig has the running coordinator issue an admin token, on the strength of the seal key.
func AdminConfig(ctx context.Context, dir config.Dir, ttl api.Duration) (client.Config, error) {
	cfg, err := dir.Load()
	if err != nil {
		return client.Config{}, err
	}
	key, err := dir.Key()
	if err != nil {
		return client.Config{}, err
	}
	link, err := peer.New(key, cfg.Group)
	if err != nil {
		return client.Config{}, err
	}
	defer func() { _ = link.Close() }()
	host, port, _ := net.SplitHostPort(cfg.Listen)
	own := net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)
	return link.Client(own).Call[client.Config](ctx, http.MethodPost, members.PathAdmin, ttl)
}
