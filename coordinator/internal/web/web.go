// Package web turns the coordinator's errors and values into HTTP replies.
package web

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
)

// MaxBody is the largest request that is read, far above any real one.
const MaxBody = 1 << 20

// BodyTime is how long a caller may take to send a request's body.
const BodyTime = 30 * time.Second

// Refusal gives an error its HTTP status.
func Refusal(err error) *api.Error {
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return refusal
	}
	if problems, ok := errors.AsType[api.Problems](err); ok {
		return &api.Error{Status: http.StatusUnprocessableEntity, Message: "the request is not valid", Problems: problems}
	}
	// A request's context is cancelled when its member stops, or stops leading.
	if errors.Is(err, store.ErrNotLeader) || errors.Is(err, context.Canceled) {
		return api.ErrNoLeader
	}
	if errors.Is(err, store.ErrDiskFull) {
		return &api.Error{Status: http.StatusInsufficientStorage, Message: err.Error()}
	}
	return &api.Error{Status: http.StatusInternalServerError, Message: err.Error()}
}

// Fail writes an error as the reply.
func Fail(w http.ResponseWriter, err error) {
	refusal := Refusal(err)
	if refusal.Status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	write(w, refusal.Status, refusal)
}

// Reply writes a value, or the error that came with it.
func Reply[T any](w http.ResponseWriter, value T, err error) {
	if err != nil {
		Fail(w, err)
		return
	}
	write(w, http.StatusOK, value)
}

func write[T any](w http.ResponseWriter, status int, value T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // the caller has hung up
}

// Read decodes a request's JSON. It passes over unknown fields, so that a newer agent can talk to this coordinator.
func Read[T any](w http.ResponseWriter, r *http.Request) (value T, err error) {
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(BodyTime)) // not every writer has a deadline
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBody))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return value, api.Errorf(http.StatusRequestEntityTooLarge, "the request is larger than %d bytes, which is the limit", MaxBody)
	}
	// Left in place, the deadline would end a request that goes on to wait for something.
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
	if err == nil {
		err = api.CheckNesting(data)
	}
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	if err != nil {
		return value, api.Errorf(http.StatusBadRequest, "cannot read the request: %v", err)
	}
	return value, nil
}

// Bearer returns a request's bearer token, or "".
func Bearer(r *http.Request) string {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}
