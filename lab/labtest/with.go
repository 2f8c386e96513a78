package labtest

import (
	"context"
	"errors"

	"drover.dev/drover/lab/remote"
)

// With starts a lab, hands it to use, and takes it down.
func With(ctx context.Context, o remote.Options, use func(*Lab) error) error {
	lab, err := Start(ctx, o)
	if err != nil {
		return err
	}
	return errors.Join(use(lab), lab.Down(context.WithoutCancel(ctx)))
}
