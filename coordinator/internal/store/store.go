package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"drover.dev/drover/pkg/wake"
)

// ErrNotLeader is returned for a write on a member that does not lead.
var ErrNotLeader = errors.New("this coordinator is not the leader")

const commitTimeout = 10 * time.Second

// MemberID names a coordinator in the Raft group.
type MemberID string

// Config says where a member keeps its data.
type Config struct {
	Dir string
	ID  MemberID
	// Bootstrap starts a new group of one.
	Bootstrap bool
}

// Store is one member of the Raft group.
type Store struct {
	// Changed is notified after each new State.
	Changed wake.Signal

	raft  *raft.Raft
	fsm   *fsm
	close func() error
	// writing lets each Update decide on the outcome of the one before.
	writing sync.Mutex
}

// Open starts the member whose log is on disk.
func Open(cfg Config) (*Store, error) {
	path := filepath.Join(cfg.Dir, "raft.db")
	bolt, err := raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: &bbolt.Options{Timeout: time.Second}})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is in use: stop the drover-coordinator that is running", path)
	}
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(cfg.Dir, 2, logger())
	if err != nil {
		return nil, errors.Join(err, bolt.Close())
	}
	s, err := start(cfg, bolt, bolt, snapshots)
	if err != nil {
		return nil, errors.Join(err, bolt.Close())
	}
	s.close = bolt.Close
	return s, nil
}

// OpenInMemory starts a group of one that keeps nothing on disk.
func OpenInMemory() (*Store, error) {
	log := raft.NewInmemStore()
	return start(Config{ID: "memory", Bootstrap: true}, log, log, raft.NewInmemSnapshotStore())
}

func logger() hclog.Logger {
	return hclog.New(&hclog.LoggerOptions{Name: "raft", Level: hclog.Error, Output: os.Stderr})
}

func start(cfg Config, log raft.LogStore, stable raft.StableStore, snapshots raft.SnapshotStore) (*Store, error) {
	config := raft.DefaultConfig()
	config.LocalID, config.Logger = raft.ServerID(cfg.ID), logger()
	// A lone member has nobody to wait for.
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = 100*time.Millisecond, 100*time.Millisecond, 100*time.Millisecond
	address, transport := raft.NewInmemTransport(raft.ServerAddress(cfg.ID))
	if cfg.Bootstrap {
		members := raft.Configuration{Servers: []raft.Server{{ID: config.LocalID, Address: address}}}
		if err := raft.BootstrapCluster(config, log, stable, snapshots, transport, members); err != nil {
			return nil, fmt.Errorf("start a Raft group: %w", err)
		}
	}
	s := &Store{close: func() error { return nil }}
	s.fsm = &fsm{changed: &s.Changed}
	s.fsm.state.Store(&State{})
	var err error
	s.raft, err = raft.NewRaft(config, s.fsm, log, stable, snapshots, transport)
	return s, err
}

// Close stops the member.
func (s *Store) Close() error { return errors.Join(s.raft.Shutdown().Error(), s.close()) }

// State returns the latest records that this member has.
func (s *Store) State() *State { return s.fsm.state.Load() }

// CatchUp waits until State holds every write that has been acknowledged.
func (s *Store) CatchUp(ctx context.Context) error {
	for s.raft.Barrier(commitTimeout).Error() != nil {
		if !wake.Sleep(ctx, 10*time.Millisecond) {
			return ctx.Err()
		}
	}
	if err := s.fsm.broken.Load(); err != nil {
		return *err
	}
	return nil
}

// Update runs decide on the latest records and commits its changes, all or none. decide must not wait for anything.
func (s *Store) Update(ctx context.Context, decide func(*Tx) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	base := s.State()
	tx := begin(base, base.revision+1)
	if err := decide(tx); err != nil || len(tx.changes) == 0 {
		return err
	}
	data, err := json.Marshal(entry{Format: FormatVersion, Base: base.revision, Changes: tx.changes})
	if err != nil {
		return err
	}
	future := s.raft.Apply(data, commitTimeout)
	if err := future.Error(); errors.Is(err, raft.ErrNotLeader) {
		return ErrNotLeader
	} else if err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	err, _ = future.Response().(error)
	return err
}

// StillLeader asks the group whether this member leads. Call it before destroying what has no record.
func (s *Store) StillLeader() error {
	if s.raft.VerifyLeader().Error() != nil {
		return ErrNotLeader
	}
	return nil
}

// Lead calls act each time this member becomes the leader and has caught up. act's context ends with the leadership.
func (s *Store) Lead(ctx context.Context, act func(context.Context)) {
	for ctx.Err() == nil {
		if s.raft.State() != raft.Leader || s.CatchUp(ctx) != nil {
			wake.Sleep(ctx, 20*time.Millisecond)
			continue
		}
		term := s.raft.CurrentTerm()
		leading, stop := context.WithCancel(ctx)
		var acting sync.WaitGroup
		acting.Go(func() { act(leading) })
		for ctx.Err() == nil && s.raft.State() == raft.Leader && s.raft.CurrentTerm() == term {
			select {
			case <-ctx.Done():
			case <-s.raft.LeaderCh():
			}
		}
		stop()
		acting.Wait()
	}
}
