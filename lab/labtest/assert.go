package labtest

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Check fails the test on an error.
func Check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// Must is Check for a call that also gives a value: Must(os.Getwd())(t).
func Must[T any](value T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		Check(tb, err)
		return value
	}
}

// InCheckout returns where a path of the repository is.
func InCheckout(tb testing.TB, path string) string {
	tb.Helper()
	return filepath.Join(Must(Checkout())(tb), path)
}

func lacking(text string, parts []string) (err error) {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			err = errors.Join(err, fmt.Errorf("%q is missing from:\n%s", part, text))
		}
	}
	return err
}

// Want marks the test as failed unless a text has every part.
func Want(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	if err := lacking(text, parts); err != nil {
		tb.Error(err)
	}
}

// Eventually repeats a check until it passes, and fails the test with its last error if that takes too long.
func Eventually(tb testing.TB, within time.Duration, check func() error) {
	tb.Helper()
	for deadline := time.Now().Add(within); ; time.Sleep(200 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			tb.Fatalf("after %s: %v", within, err)
		}
	}
}

// Await repeats a script for up to a minute, until it succeeds and its output has every part.
func (l *Lab) Await(tb testing.TB, script string, parts ...string) {
	tb.Helper()
	Eventually(tb, time.Minute, func() error {
		out, err := l.Try(script, "")
		if err != nil {
			return err
		}
		return lacking(out, parts)
	})
}
