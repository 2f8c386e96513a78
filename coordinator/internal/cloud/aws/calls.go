package aws

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"
	"golang.org/x/time/rate"

	"drover.dev/drover/coordinator/internal/cloud"
)

// ownBody gives each request a copy of its body. The SDK closes its own as soon as an answer begins, and if net/http
// has not quite finished with it by then, it drops the connection under that answer.
type ownBody struct{ client *http.Client }

func (c ownBody) Do(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return nil, err
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	return c.client.Do(r)
}

// gates holds one gate for each of AWS's token buckets, which are by region and action.
type gates struct {
	mu  sync.Mutex
	all map[[2]string]*cloud.Gate
}

// pace stays a little under the buckets that a new account has.
func pace(action string) *rate.Limiter {
	switch {
	case action == "RunInstances":
		return rate.NewLimiter(1.9, 5)
	case strings.HasPrefix(action, "Describe"):
		return rate.NewLimiter(9, 40)
	case strings.HasPrefix(action, "Get"):
		return rate.NewLimiter(4, 8)
	}
	return rate.NewLimiter(3.8, 20)
}

func (g *gates) of(region, action string) *cloud.Gate {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.all == nil {
		g.all = map[[2]string]*cloud.Gate{}
	}
	key := [2]string{region, action}
	if g.all[key] == nil {
		g.all[key] = &cloud.Gate{Pace: pace(action)}
	}
	return g.all[key]
}

// install makes every call of the SDK pass its gate, and classifies its error.
func (g *gates) install(stack *middleware.Stack) error {
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("DroverGate",
		func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (out middleware.InitializeOutput, meta middleware.Metadata, err error) {
			err = g.of(awsmiddleware.GetRegion(ctx), middleware.GetOperationName(ctx)).Pass(ctx, func() (err error) {
				out, meta, err = next.HandleInitialize(ctx, in)
				return classify(err)
			})
			return out, meta, err
		}), middleware.After)
}

var meanings = []struct {
	meaning error
	codes   []string
}{
	{cloud.ErrNoStock, []string{
		"InsufficientInstanceCapacity", "InsufficientCapacity", "InsufficientHostCapacity", "InsufficientVolumeCapacity", "UnfulfillableCapacity",
		"Unsupported", "SpotMaxPriceTooLow", "InsufficientFreeAddressesInSubnet", "InsufficientAddressCapacity",
		// Spot has a quota of its own, so on-demand may still be had.
		"MaxSpotInstanceCountExceeded",
	}},
	{cloud.ErrThrottled, []string{"RequestLimitExceeded", "Throttling", "ThrottlingException", "TooManyRequestsException"}},
	{cloud.ErrDenied, []string{
		"AuthFailure", "UnauthorizedOperation", "AccessDenied", "AccessDeniedException", "InvalidClientTokenId", "UnrecognizedClientException",
		"SignatureDoesNotMatch", "InvalidSignatureException", "ExpiredToken", "RequestExpired", "OptInRequired", "Blocked", "PendingVerification",
		"AuthFailure.ServiceLinkedRoleCreationNotPermitted",
	}},
	// These say that something exists, or is busy: the same call may work later.
	{nil, []string{"IdempotentParameterMismatch", "IdempotentInstanceTerminated", "DependencyViolation", "IncorrectInstanceState", "IncorrectState"}},
}

func codeOf(err error) string {
	if refusal, ok := errors.AsType[smithy.APIError](err); ok {
		return refusal.ErrorCode()
	}
	return ""
}

func notFound(err error) bool { return strings.HasSuffix(codeOf(err), "NotFound") }

func duplicate(err error) bool { return strings.HasSuffix(codeOf(err), ".Duplicate") }

// unlessGone is for the error of a removal, for which "not found" is success.
func unlessGone(err error) error {
	if notFound(err) {
		return nil
	}
	return err
}

// classify adds what a refusal means for the caller.
func classify(err error) error { return cloud.Meaning(meaningOf(err), err) }

func meaningOf(err error) error {
	code := codeOf(err)
	for _, m := range meanings {
		if slices.Contains(m.codes, code) {
			return m.meaning
		}
	}
	response, answered := errors.AsType[*smithyhttp.ResponseError](err)
	switch {
	case strings.HasSuffix(code, "LimitExceeded"):
		return cloud.ErrQuota
	case answered && code != "" && response.HTTPStatusCode() == http.StatusBadRequest && !duplicate(err):
		return cloud.ErrInvalid
	}
	return nil
}
