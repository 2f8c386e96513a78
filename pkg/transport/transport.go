// Package transport sends JSON requests to a coordinator over TLS, and moves to another address when one fails.
package transport

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

// Config says where the coordinators are and who is calling.
type Config struct {
	// Servers are base URLs, such as https://coordinator.example.com:7443.
	Servers []string
	// CA holds the coordinator's authorities in PEM.
	CA          []byte
	Token       string
	Certificate *tls.Certificate
}

// Transport calls one of a cluster's coordinators.
type Transport struct {
	// Moved is notified when a call has failed in a way that may mean another coordinator now leads.
	Moved wake.Signal

	servers []string
	token   string
	http    *http.Client
	current atomic.Int32
}

// New checks the configuration and makes no connection yet.
func New(cfg Config) (*Transport, error) {
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(cfg.CA) {
		return nil, errors.New("the coordinator's CA is not a PEM certificate: use the ca.crt that `drover-coordinator init` wrote")
	}
	config := &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS13}
	if cfg.Certificate != nil {
		config.Certificates = []tls.Certificate{*cfg.Certificate}
	}
	return WithTLS(cfg.Servers, cfg.Token, config)
}

// WithTLS is New for a caller that decides itself whom to trust.
func WithTLS(servers []string, token string, config *tls.Config) (*Transport, error) {
	if len(servers) == 0 {
		return nil, errors.New("no coordinator address: give one such as https://coordinator.example.com:7443")
	}
	for _, server := range servers {
		if !strings.HasPrefix(server, "https://") {
			return nil, fmt.Errorf("coordinator address %q does not start with https://", server)
		}
	}
	return &Transport{servers: servers, token: token, http: &http.Client{Transport: &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		// Pings find a connection that a NAT has forgotten while a long poll waits on it.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second, PingTimeout: 10 * time.Second},
	}}}, nil
}

// Close drops idle connections.
func (t *Transport) Close() { t.http.CloseIdleConnections() }

// Open sends a request and returns the body of a successful reply. A refusal is an *api.Error.
func (t *Transport) Open(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	first := int(t.current.Load())
	var err error
	for i := range t.servers {
		index := (first + i) % len(t.servers)
		var reply io.ReadCloser
		reply, err = t.send(ctx, method, strings.TrimRight(t.servers[index], "/")+path, body)
		if status := api.StatusOf(err); err == nil || status != 0 && status != http.StatusServiceUnavailable {
			t.current.Store(int32(index))
			return reply, err
		}
	}
	return nil, err
}

func (t *Transport) send(ctx context.Context, method, url string, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if t.token != "" {
		request.Header.Set("Authorization", "Bearer "+t.token)
	}
	response, err := t.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the coordinator: %w", err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	refusal := &api.Error{Message: response.Status}
	// A proxy's error page is not JSON; the status line then has to do.
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(refusal)
	refusal.Status = response.StatusCode
	return nil, refusal
}

// None stands for a request or reply without a body.
type None struct{}

// Get fetches a JSON reply.
func Get[Out any](ctx context.Context, t *Transport, path string) (Out, error) {
	return Call[Out](ctx, t, http.MethodGet, path, None{})
}

// Call sends JSON and decodes the JSON reply.
func Call[Out, In any](ctx context.Context, t *Transport, method, path string, in In) (out Out, err error) {
	var body []byte
	if _, none := any(in).(None); !none {
		if body, err = json.Marshal(in); err != nil {
			return out, err
		}
	}
	reply, err := t.Open(ctx, method, path, body)
	if err != nil {
		return out, err
	}
	defer reply.Close()
	if _, none := any(out).(None); none {
		return out, nil
	}
	if err := json.NewDecoder(reply).Decode(&out); err != nil {
		return out, fmt.Errorf("read the coordinator's reply: %w", err)
	}
	return out, nil
}
