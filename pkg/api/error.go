package api

import (
	"errors"
	"fmt"
	"net/http"
)

// Error is the body of every refusal by the coordinator.
type Error struct {
	Status   int      `json:"status"`
	Message  string   `json:"message"`
	Problems Problems `json:"problems,omitempty"`
}

// ErrReplyLost answers the repeat of a request that had changed something when its coordinator stopped.
var ErrReplyLost = &Error{
	Status:  http.StatusConflict,
	Message: "this request took effect, but its reply was lost and it was not run again: check the result, which `drover audit` names",
}

// Is makes a refusal that came over the network equal to the one that was sent.
func (e *Error) Is(target error) bool {
	other, ok := target.(*Error)
	return ok && e.Status == other.Status && e.Message == other.Message
}

// Errorf returns a refusal with an HTTP status.
func Errorf(status int, format string, args ...any) error {
	return &Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	if len(e.Problems) > 0 {
		return e.Problems.Error()
	}
	return e.Message
}

// GetStatus returns the HTTP status.
func (e *Error) GetStatus() int { return e.Status }

// StatusOf returns the HTTP status of a refusal, or 0 for any other error.
func StatusOf(err error) int {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status
	}
	return 0
}

// Permanent reports whether asking again would get the same refusal.
func Permanent(err error) bool {
	status := StatusOf(err)
	return status >= 400 && status < 500 && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout
}
