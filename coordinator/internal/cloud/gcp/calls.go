package gcp

import (
	"context"
	"errors"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"google.golang.org/api/compute/v1"
	"google.golang.org/api/googleapi"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/wake"
)

var waitPause = wake.Backoff{First: 500 * time.Millisecond, Longest: 8 * time.Second}

// do is the last step of any call of the SDK.
type do[T any] func(...googleapi.CallOption) (T, error)

func call[T any](ctx context.Context, gate *cloud.Gate, do do[T]) (result T, err error) {
	err = gate.Pass(ctx, func() (err error) {
		result, err = do()
		return classify(err)
	})
	return result, err
}

// all returns the items of every page, or none.
func all[Page, Item any](ctx context.Context, d *Driver, pages func(context.Context, func(*Page) error) error, of func(*Page) []Item) (items []Item, err error) {
	err = d.reads.Pass(ctx, func() error {
		return classify(pages(ctx, func(page *Page) error {
			items = append(items, of(page)...)
			return nil
		}))
	})
	if err != nil {
		return nil, err
	}
	return items, nil
}

// change starts an operation and returns its outcome. A failed wait is not an outcome.
func (d *Driver) change(ctx context.Context, start do[*compute.Operation]) error {
	operation, err := call(ctx, &d.writes, start)
	if err != nil {
		return err
	}
	for tries := 0; operation.Status != "DONE"; tries++ {
		if tries > 0 && !wake.Sleep(ctx, waitPause.After(tries)) {
			return ctx.Err()
		}
		wait := d.compute.GlobalOperations.Wait(d.project, operation.Name).Context(ctx).Do
		if operation.Zone != "" {
			wait = d.compute.ZoneOperations.Wait(d.project, path.Base(operation.Zone), operation.Name).Context(ctx).Do
		}
		if latest, err := call(ctx, &d.waits, wait); err == nil {
			operation = latest
		}
	}
	if operation.Error == nil || len(operation.Error.Errors) == 0 {
		return nil
	}
	first := operation.Error.Errors[0]
	return classify(&googleapi.Error{
		Code: int(operation.HttpErrorStatusCode), Message: first.Message, Errors: []googleapi.ErrorItem{{Reason: first.Code, Message: first.Message}},
	})
}

// meanings has the reasons of refused calls, and the codes of failed operations.
var meanings = []struct {
	meaning error
	reasons []string
}{
	{cloud.ErrNoStock, []string{"ZONE_RESOURCE_POOL_EXHAUSTED", "RESOURCE_POOL_EXHAUSTED", "IP_SPACE_EXHAUSTED"}},
	{cloud.ErrQuota, []string{"QUOTA_EXCEEDED", "quotaExceeded"}},
	{cloud.ErrThrottled, []string{"rateLimitExceeded", "userRateLimitExceeded", "RATE_LIMIT_EXCEEDED", "RESOURCE_OPERATION_RATE_EXCEEDED"}},
	// The same call may work later.
	{nil, []string{"resourceNotReady", "RESOURCE_NOT_READY", "resourceInUseByAnotherResource"}},
}

var statuses = map[int]error{
	http.StatusTooManyRequests: cloud.ErrThrottled,
	http.StatusUnauthorized:    cloud.ErrDenied,
	http.StatusForbidden:       cloud.ErrDenied,
	http.StatusBadRequest:      cloud.ErrInvalid,
	http.StatusNotFound:        cloud.ErrInvalid,
}

// classify adds what a refusal means for the caller.
func classify(err error) error { return cloud.Meaning(meaningOf(err), err) }

func meaningOf(err error) error {
	if token, ok := errors.AsType[*oauth2.RetrieveError](err); ok && statuses[token.Response.StatusCode] != nil {
		return cloud.ErrDenied
	}
	refusal, ok := errors.AsType[*googleapi.Error](err)
	if !ok {
		return nil
	}
	for _, item := range refusal.Errors {
		for _, m := range meanings {
			if slices.Contains(m.reasons, strings.TrimSuffix(item.Reason, "_WITH_DETAILS")) {
				return m.meaning
			}
		}
	}
	return statuses[refusal.Code]
}

func hasStatus(err error, status int) bool {
	refusal, ok := errors.AsType[*googleapi.Error](err)
	return ok && refusal.Code == status
}

func notFound(err error) bool { return hasStatus(err, http.StatusNotFound) }

func exists(err error) bool { return hasStatus(err, http.StatusConflict) }

// unlessGone is for the error of a removal, for which "not found" is success.
func unlessGone(err error) error {
	if notFound(err) {
		return nil
	}
	return err
}
