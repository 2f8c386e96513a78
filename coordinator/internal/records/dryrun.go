package records

import (
	"context"
	"errors"

	"drover.dev/drover/coordinator/internal/store"
)

var errDryRun = errors.New("dry run")

// Change commits what decide writes. A dry run makes the same decision, and commits nothing.
func Change(ctx context.Context, s *store.Store, dryRun bool, decide func(*store.Tx) error) error {
	err := s.Update(ctx, func(tx *store.Tx) error {
		if err := decide(tx); err != nil || !dryRun {
			return err
		}
		return errDryRun
	})
	if errors.Is(err, errDryRun) {
		return nil
	}
	return err
}
