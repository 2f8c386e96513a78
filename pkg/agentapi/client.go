package agentapi

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/certs"
	"drover.dev/drover/pkg/transport"
)

// FetchCA returns the coordinator's authority, and only if it matches the pin.
func FetchCA(ctx context.Context, servers []string, pin string) ([]byte, error) {
	// There is nothing to verify the connection with yet. No secret is sent, and the pin vouches for the reply.
	t, err := transport.WithTLS(servers, "", &tls.Config{InsecureSkipVerify: true, MinVersion: tls.VersionTLS13}) //nolint:gosec
	if err != nil {
		return nil, err
	}
	defer t.Close()
	reply, err := t.Open(ctx, http.MethodGet, PathCA+url.PathEscape(pin), nil)
	if err != nil {
		return nil, err
	}
	defer reply.Close()
	ca, err := io.ReadAll(io.LimitReader(reply, 1<<16))
	if err != nil {
		return nil, err
	}
	if certs.Pin(ca) != pin {
		return nil, api.Errorf(http.StatusForbidden, "the server's CA does not match the pin %s: check the address, and copy the pin again", pin)
	}
	return ca, nil
}

// Client is an agent's connection to the coordinator.
type Client struct {
	servers []string
	// t is replaced when the certificate is renewed. Only the Session reads the fields below it.
	t           atomic.Pointer[transport.Transport]
	caPin       string
	certificate *tls.Certificate
}

// NewClient returns a client. Without a certificate it can only enrol.
func NewClient(servers []string, ca []byte, certificate *tls.Certificate) (*Client, error) {
	c := &Client{servers: servers}
	return c, c.connect(ca, certificate)
}

func (c *Client) connect(ca []byte, certificate *tls.Certificate) error {
	t, err := transport.New(transport.Config{Servers: c.servers, CA: ca, Certificate: certificate})
	if err == nil {
		c.caPin, c.certificate = certs.Pin(ca), certificate
		c.t.Store(t)
	}
	return err
}

// Close drops idle connections.
func (c *Client) Close() { c.t.Load().Close() }

// Enrol is safe to repeat with the same key.
func (c *Client) Enrol(ctx context.Context, r EnrolRequest) (Enrolled, error) {
	return c.t.Load().Call[Enrolled](ctx, http.MethodPost, PathEnrol, r)
}

// Poll waits until something has changed since the cursor, or for about a minute.
func (c *Client) Poll(ctx context.Context, since Cursor) (Update, error) {
	return c.t.Load().Get[Update](ctx, since.Path())
}

// Report replaces the machine's last report.
func (c *Client) Report(ctx context.Context, r Report) error {
	_, err := c.t.Load().Call[transport.None](ctx, http.MethodPost, PathReport, r)
	return err
}

// KubeletCertificate has the cluster sign the kubelet's first client certificate.
func (c *Client) KubeletCertificate(ctx context.Context, csr []byte) ([]byte, error) {
	reply, err := c.t.Load().Call[Certificate](ctx, http.MethodPost, PathKubeletCertificate, Certificate{PEM: csr})
	return reply.PEM, err
}

// Programs lists the executables of a component, in the version and architecture that this machine should run.
func (c *Client) Programs(ctx context.Context, component Component) ([]Program, error) {
	return c.t.Load().Get[[]Program](ctx, PathArtifacts+string(component))
}

// Download opens one executable of a component. The caller checks its digest.
func (c *Client) Download(ctx context.Context, component Component, program Program) (io.ReadCloser, error) {
	return c.t.Load().Open(ctx, http.MethodGet, fmt.Sprintf("%s%s/%s", PathArtifacts, component, url.PathEscape(program.Name)), nil)
}

// Package opens the agent's deb for an architecture, and returns the digest that it should have.
func (c *Client) Package(ctx context.Context, arch api.Arch) (deb io.ReadCloser, sha256 string, err error) {
	reply, err := c.t.Load().Open(ctx, http.MethodGet, PathPackage+string(arch)+".sha256", nil)
	if err != nil {
		return nil, "", err
	}
	defer reply.Close()
	digest, err := io.ReadAll(io.LimitReader(reply, 64))
	if err != nil {
		return nil, "", err
	}
	deb, err = c.t.Load().Open(ctx, http.MethodGet, PathPackage+string(arch)+".deb", nil)
	return deb, string(digest), err
}
