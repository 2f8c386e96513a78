// Package transport sends JSON requests to a coordinator over TLS, and moves to another address when one fails.
package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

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
	// Known are members that an earlier run was told of. Learned, if set, is called with each new list of them.
	Known   []string
	Learned func(servers []string)
}

// Transport calls one of a cluster's coordinators.
type Transport struct {
	// Moved is notified when a call has failed in a way that may mean another coordinator now leads.
	Moved *wake.Signal

	servers *servers
	token   string
	http    *http.Client
	// hesitation is the longest pause before a call turns to another member.
	hesitation time.Duration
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
	t, err := WithTLS(cfg.Servers, cfg.Token, config)
	if err == nil {
		t.servers.learn(cfg.Known)
		t.servers.onLearn = cfg.Learned
	}
	return t, err
}

// WithTLS is New for a caller that decides itself whom to trust.
func WithTLS(urls []string, token string, config *tls.Config) (*Transport, error) {
	if len(urls) == 0 {
		return nil, errors.New("no coordinator address: give one such as https://coordinator.example.com:7443")
	}
	for _, server := range urls {
		if !strings.HasPrefix(server, "https://") {
			return nil, fmt.Errorf("coordinator address %q does not start with https://", server)
		}
	}
	return Over(&http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		// Pings find a connection that a NAT has forgotten while a long poll waits on it. The coordinator keeps a copy
		// of the header table, which would fill up with cursors.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second, PingTimeout: 10 * time.Second, MaxEncoderHeaderTableSize: 256},
	}, urls, token), nil
}

// Over is New for a caller that makes the connections itself.
func Over(connections http.RoundTripper, urls []string, token string) *Transport {
	return &Transport{Moved: &wake.Signal{}, servers: &servers{given: urls}, token: token, http: &http.Client{Transport: connections}}
}

// Hesitating returns the same connections for calls that, when their member fails, wait a random time of up to longest.
// They notify Moved only once they are connected again.
func (t *Transport) Hesitating(longest time.Duration) *Transport {
	hesitant := *t
	hesitant.hesitation = longest
	return &hesitant
}

// Close drops idle connections.
func (t *Transport) Close() { t.http.CloseIdleConnections() }

// onePass reads as encoding/json does, without going through the text once more beforehand.
var onePass = jsonv2.JoinOptions(json.DefaultOptionsV1(), json.ReportErrorsWithLegacySemantics(false))

// None stands for a request or reply without a body.
type None struct{}

// Get fetches a JSON reply.
func (t *Transport) Get[Out any](ctx context.Context, path string) (Out, error) {
	return t.Call[Out](ctx, http.MethodGet, path, None{})
}

// Call sends JSON and decodes the JSON reply.
func (t *Transport) Call[Out, In any](ctx context.Context, method, path string, in In) (out Out, err error) {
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
	if err := jsonv2.UnmarshalRead(reply, &out, onePass); err != nil {
		return out, fmt.Errorf("read the coordinator's reply: %w", err)
	}
	return out, nil
}
