// Package notice learns from a cloud's metadata service that a spot server is about to be taken back.
//
// It knows no address of its own: it asks only the one that it is given.
package notice

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"time"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

const (
	// Interval keeps the wait for a notice short, and is far below the services' rate limits.
	Interval = 250 * time.Millisecond
	// gcpNotice is the least that GCP gives. Its service does not say how long is left.
	gcpNotice   = 30 * time.Second
	requestTime = 2 * time.Second
)

// Source is where a machine's notice appears.
type Source struct {
	Provider api.Provider `json:"provider"`
	URL      string       `json:"url"`
}

// Watcher reads one Source.
type Watcher struct {
	Source
	// Transport must use no proxy, which would answer for another machine.
	Transport http.RoundTripper
	// Interval is the pause between two reads.
	Interval time.Duration

	awsToken string
}

// Wait returns when the server will be taken, once there is a notice. It fails only when ctx ends.
func (w *Watcher) Wait(ctx context.Context) (reclaimAt time.Time, err error) {
	for failing := false; ; {
		reclaimAt, err = w.read(ctx)
		if err == nil && !reclaimAt.IsZero() {
			return reclaimAt, nil
		}
		if err != nil && !failing && ctx.Err() == nil {
			slog.Warn("cannot read the cloud's spot notices", "error", err)
		}
		if failing = err != nil; !wake.Sleep(ctx, w.Interval) {
			return time.Time{}, ctx.Err()
		}
	}
}

// read returns the zero time while there is no notice.
func (w *Watcher) read(ctx context.Context) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	switch w.Provider {
	case api.AWS:
		return w.readAWS(ctx)
	case api.GCP:
		return w.readGCP(ctx)
	default:
		return time.Time{}, fmt.Errorf("%s gives no notices", w.Provider)
	}
}

func (w *Watcher) readGCP(ctx context.Context) (time.Time, error) {
	_, body, err := w.ask(ctx, http.MethodGet, "/computeMetadata/v1/instance/preempted", "Metadata-Flavor", "Google")
	if err != nil || body != "TRUE" {
		return time.Time{}, err
	}
	return time.Now().Add(gcpNotice), nil
}

func (w *Watcher) readAWS(ctx context.Context) (time.Time, error) {
	if w.awsToken == "" {
		_, token, err := w.ask(ctx, http.MethodPut, "/latest/api/token", "X-aws-ec2-metadata-token-ttl-seconds", "21600")
		if err != nil {
			return time.Time{}, err
		}
		w.awsToken = token
	}
	status, body, err := w.ask(ctx, http.MethodGet, "/latest/meta-data/spot/instance-action", "X-aws-ec2-metadata-token", w.awsToken)
	switch {
	case status == http.StatusNotFound:
		return time.Time{}, nil
	case status == http.StatusUnauthorized:
		// The token has run out.
		w.awsToken = ""
		return time.Time{}, err
	case err != nil:
		return time.Time{}, err
	}
	var action struct {
		Time time.Time `json:"time"`
	}
	err = json.Unmarshal([]byte(body), &action)
	return action.Time, err
}

// ask follows no redirect, so that no other address is ever reached. Any status but 200 is an error too.
func (w *Watcher) ask(ctx context.Context, method, path, header, value string) (status int, body string, err error) {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(w.URL, "/")+path, http.NoBody)
	if err != nil {
		return 0, "", err
	}
	request.Header.Set(header, value)
	response, err := w.Transport.RoundTrip(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, 4096))
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s answered %d", request.URL, response.StatusCode)
	}
	return response.StatusCode, strings.TrimSpace(string(data)), err
}
