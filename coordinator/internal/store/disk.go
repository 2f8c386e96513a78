package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"golang.org/x/sys/unix"

	"drover.dev/drover/pkg/api"
)

const (
	logFile = "raft.db"
	// formatKey also tells a log file from one that was emptied, which bbolt would take for new.
	formatKey = "format"
	// reserve is the disk space left to Raft's own elections, which it cannot survive being unable to record.
	reserve = 32 << 20
)

// ErrDiskFull refuses a write, and leaves the records as they were.
var ErrDiskFull = errors.New("the coordinator's disk is full")

// Config says where a member keeps its data, and how it reaches the others.
type Config struct {
	Dir string
	ID  api.MemberID
	// Address is where the other members reach this one.
	Address string
	// Network is nil for a member that is to meet no other.
	Network Network
}

type disk struct {
	dir       string
	log       *raftboltdb.BoltStore
	snapshots *raft.FileSnapshotStore
}

func openDisk(dir string) (*disk, error) {
	path := filepath.Join(dir, logFile)
	log, err := raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: &bbolt.Options{Timeout: time.Second}})
	var refused unix.Errno
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, fmt.Errorf("%s is in use: stop the drover-coordinator that is running", path)
	case errors.As(err, &refused):
		return nil, fmt.Errorf("open %s: %w", path, err)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(dir, 2, logger())
	if err != nil {
		return nil, errors.Join(err, log.Close())
	}
	return &disk{dir: dir, log: log, snapshots: snapshots}, nil
}

// check reads the whole log, so that damage shows at the start and is never sent to another member.
func (d *disk) check() error {
	format, err := d.log.GetUint64([]byte(formatKey))
	if err != nil {
		return fmt.Errorf("%w: %s has lost its content", ErrCorrupt, logFile)
	}
	if err := CheckFormat(int(format)); err != nil { //nolint:gosec // a small number
		return err
	}
	first, firstErr := d.log.FirstIndex()
	last, lastErr := d.log.LastIndex()
	if err := errors.Join(firstErr, lastErr); err != nil {
		return err
	}
	// A snapshot that a leader sent can leave a gap in the log, below the snapshot's index.
	var covered uint64
	if snapshots, err := d.snapshots.List(); err == nil && len(snapshots) > 0 {
		covered = snapshots[0].Index
	}
	if first > covered+1 {
		return fmt.Errorf("%w: the snapshot that comes before entry %d is missing", ErrCorrupt, first)
	}
	for index := max(first, 1); index <= last; index++ {
		var log raft.Log
		err := d.log.GetLog(index, &log)
		if errors.Is(err, raft.ErrLogNotFound) && index <= covered {
			continue
		}
		if err != nil || log.Index != index || log.Type == raft.LogCommand && !intact(log.Data) {
			return fmt.Errorf("%w: entry %d of %s", ErrCorrupt, index, logFile)
		}
	}
	return nil
}

// withDisk runs use on a data directory that has been checked, and leaves it open if use succeeds.
func withDisk(dir string, use func(*disk) error) (err error) {
	// bbolt and Raft meet a damaged file with a panic, or with a fault in the memory that maps it.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", ErrCorrupt, cause)
		}
		if errors.Is(err, ErrCorrupt) {
			err = fmt.Errorf("%s: %w\nMove the directory aside. Then remove this member and join again, or, if it was the only one, run `drover-coordinator restore`", dir, err)
		}
	}()
	if _, err := os.Stat(filepath.Join(dir, logFile)); errors.Is(err, os.ErrNotExist) {
		return fmt.Errorf("%w: %s is missing", ErrCorrupt, logFile)
	}
	d, err := openDisk(dir)
	if err != nil {
		return err
	}
	if err = d.check(); err == nil {
		err = use(d)
	}
	if err != nil {
		return errors.Join(err, d.log.Close())
	}
	return nil
}

// CreateEmpty makes the files of a member that a leader is to fill.
func CreateEmpty(dir string) error {
	d, err := openDisk(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.log.SetUint64([]byte(formatKey), FormatVersion), d.log.Close())
}

// Create makes the files of a new group of one, which starts with the given records or, if they are nil, with none.
func Create(cfg Config, records *State) error {
	if err := CreateEmpty(cfg.Dir); err != nil {
		return err
	}
	return withDisk(cfg.Dir, func(d *disk) error {
		_, transport := raft.NewInmemTransport("")
		group := alone(cfg.ID, cfg.Address)
		if err := raft.BootstrapCluster(raftConfig(cfg.ID, patience), d.log, d.log, d.snapshots, transport, group); err != nil {
			return err
		}
		if records == nil {
			return d.log.Close()
		}
		f := newFSM(func() {})
		f.state.Store(records)
		return d.regroup(cfg, f)
	})
}

// Recover makes a stopped member a group of one, with all that its own log holds.
func Recover(cfg Config) error {
	return withDisk(cfg.Dir, func(d *disk) error { return d.regroup(cfg, newFSM(func() {})) })
}

func (d *disk) regroup(cfg Config, f *fsm) error {
	_, transport := raft.NewInmemTransport("")
	err := raft.RecoverCluster(raftConfig(cfg.ID, patience), leaping{f}, d.log, d.log, d.snapshots, transport, alone(cfg.ID, cfg.Address))
	if err != nil {
		return errors.Join(context.Cause(f.sound), err)
	}
	return d.log.Close()
}

// leaping snapshots at a revision above any that the lost history can have reached, because agents hold on to
// revisions. No group commits once a microsecond.
type leaping struct{ *fsm }

func (l leaping) Snapshot() (raft.FSMSnapshot, error) {
	state := l.state.Load()
	l.state.Store(&State{revision: max(state.revision+1, Revision(time.Now().UnixMicro())), tables: state.tables}) //nolint:gosec // after 1970
	return l.fsm.Snapshot()
}

// Open starts the member whose log is on disk.
func Open(cfg Config) (s *Store, err error) {
	err = withDisk(cfg.Dir, func(d *disk) error {
		var transport raft.Transport
		if cfg.Network == nil {
			_, transport = raft.NewInmemTransport(raft.ServerAddress(cfg.Address))
		} else {
			transport = newWire(cfg.Network, cfg.Address)
		}
		cache, err := raft.NewLogCache(64, d.log)
		if err != nil {
			return err
		}
		if s, err = start(raftConfig(cfg.ID, patience), cache, d.log, d.snapshots, transport); err == nil {
			s.disk = d
		}
		return err
	})
	return s, err
}

// Writable returns ErrDiskFull while the disk has too little room for writes.
func (s *Store) Writable() error {
	if s.disk == nil {
		return nil
	}
	var fs unix.Statfs_t
	if err := unix.Statfs(s.disk.dir, &fs); err != nil {
		return fmt.Errorf("%s: %w", s.disk.dir, err)
	}
	if free := fs.Bavail * uint64(fs.Bsize); free < reserve { //nolint:gosec // a size
		return fmt.Errorf("%w: %s has %d MiB free, and nothing is changed until it has %d", ErrDiskFull, s.disk.dir, free>>20, reserve>>20)
	}
	return nil
}
