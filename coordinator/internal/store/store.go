package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// patience is how long members go without a word from each other before they look for a new leader, which then takes
// about twice as long. It allows for a leader whose cores are full.
const patience = time.Second

// Store is one member of the Raft group.
type Store struct {
	// Changed is notified after each new State.
	Changed wake.Signal
	// LeaderChanged is notified when Leader or Term may answer differently.
	LeaderChanged wake.Signal

	id   api.MemberID
	raft *raft.Raft
	fsm  *fsm
	// disk is nil for a store in memory.
	disk *disk
	// term is alive while this member leads and has caught up.
	term     atomic.Pointer[context.Context]
	stop     context.CancelFunc
	watching sync.WaitGroup

	// deciding lets each Update decide on the outcome of the one before, which last holds until it is committed.
	deciding sync.Mutex
	last     *batch
}

func alone(id api.MemberID, address string) raft.Configuration {
	return raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(id), Address: raft.ServerAddress(address)}}}
}

// logger leaves out what Raft says several times a second while a member is away, which is told of once elsewhere.
func logger() hclog.Logger {
	away := regexp.MustCompile(`heartbeat to|[aA]ppendEntries|requestVote|pipeline|incoming command|flush response|accept connection`)
	return hclog.New(&hclog.LoggerOptions{
		Name: "raft", Level: hclog.Error, Output: os.Stderr,
		Exclude: func(_ hclog.Level, message string, _ ...any) bool { return away.MatchString(message) },
	})
}

func raftConfig(id api.MemberID, patience time.Duration) *raft.Config {
	config := raft.DefaultConfig()
	config.LocalID, config.Logger = raft.ServerID(id), logger()
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = patience+1, patience+1, patience
	return config
}

func start(config *raft.Config, log raft.LogStore, stable raft.StableStore, snapshots raft.SnapshotStore, transport raft.Transport) (*Store, error) {
	s := &Store{id: api.MemberID(config.LocalID)}
	s.fsm = newFSM(s.Changed.Notify)
	var err error
	if s.raft, err = raft.NewRaft(config, s.fsm, log, stable, snapshots, transport); err != nil {
		if cause := context.Cause(s.fsm.sound); cause != nil {
			return nil, cause
		}
		return nil, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	var ctx context.Context
	ctx, s.stop = context.WithCancel(s.fsm.sound)
	s.watching.Go(func() { s.watch(ctx) })
	if w, networked := transport.(wire); networked {
		s.watching.Go(func() { s.witness(ctx, w) })
	}
	if len(s.Members()) == 1 {
		// Raft looks for a leader at once when its timeout is shortened, and a lone member has nobody to wait for.
		shorter := s.raft.ReloadableConfig()
		shorter.HeartbeatTimeout--
		err = s.raft.ReloadConfig(shorter)
	}
	return s, err
}

// Close stops the member.
func (s *Store) Close() error {
	s.stop()
	err := s.raft.Shutdown().Error()
	s.watching.Wait()
	if s.disk != nil {
		err = errors.Join(err, s.disk.log.Close())
	}
	return err
}

// State returns the latest records that this member has.
func (s *Store) State() *State { return s.fsm.state.Load() }

// Sound returns a context that ends, with the cause, if the log holds an entry that this member cannot apply.
func (s *Store) Sound() context.Context { return s.fsm.sound }
