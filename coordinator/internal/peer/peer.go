// Package peer connects coordinators to each other, on the API's port, over mutual TLS.
//
// Their authority is derived from the seal key. So holding that key is what makes a member: no token and no agent's
// certificate opens these connections, and a rotation of the API's authority does not touch them.
package peer

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"drover.dev/drover/coordinator/internal/seal"
	"drover.dev/drover/pkg/transport"
)

// serverName is what a member asks for in its handshake. It is never looked up.
const serverName = "member.drover.invalid"

const dialTime = 2 * time.Second

// Group names one unbroken history of a cluster's log.
type Group string

// Link is one member's connections to the others. It is the store's Network.
type Link struct {
	// HTTP carries requests to other members.
	HTTP *http.Transport

	client, server *tls.Config
	// raftProtocol names the group, so that Raft never hears from another history.
	raftProtocol string
	arrivals     chan net.Conn
	closed       chan struct{}
	close        func()
}

// New makes no connection yet.
func New(key *seal.Key, group Group) (*Link, error) {
	own, roots, err := credentials(key)
	if err != nil {
		return nil, err
	}
	l := &Link{raftProtocol: "drover-raft/" + string(group), arrivals: make(chan net.Conn), closed: make(chan struct{})}
	l.close = sync.OnceFunc(func() { close(l.closed) })
	l.client = &tls.Config{Certificates: own, RootCAs: roots, ServerName: serverName, MinVersion: tls.VersionTLS13}
	l.server = &tls.Config{
		Certificates: own, ClientCAs: roots, ClientAuth: tls.RequireAndVerifyClientCert, MinVersion: tls.VersionTLS13,
		// The API shares the listener, and with it the keys of session tickets.
		SessionTicketsDisabled: true, NextProtos: []string{l.raftProtocol, "h2"},
	}
	l.HTTP = &http.Transport{
		DialContext: (&net.Dialer{Timeout: dialTime}).DialContext, TLSClientConfig: l.client.Clone(), TLSHandshakeTimeout: 5 * time.Second,
		ForceAttemptHTTP2: true, DisableCompression: true,
		HTTP2: &http.HTTP2Config{SendPingTimeout: 2 * time.Second, PingTimeout: 3 * time.Second},
	}
	return l, nil
}

// credentials do not expire: they are worth exactly as much as the seal key, and a wrong clock must not cost a quorum.
func credentials(key *seal.Key) ([]tls.Certificate, *x509.CertPool, error) {
	authorityKey, ownKey := ed25519.NewKeyFromSeed(key.Seed("members' authority")), ed25519.NewKeyFromSeed(seal.Generate())
	from, until := time.Unix(0, 0), time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Drover members"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, authorityKey.Public(), authorityKey)
	if err != nil {
		return nil, nil, err
	}
	authority, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, nil, err
	}
	der, err = x509.CreateCertificate(rand.Reader, &x509.Certificate{
		DNSNames: []string{serverName}, NotBefore: from, NotAfter: until, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, authority, ownKey.Public(), authorityKey)
	roots := x509.NewCertPool()
	roots.AddCert(authority)
	return []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: ownKey}}, roots, err
}

// Attach makes a server take members' connections. public gives the configuration for everybody else.
func (l *Link) Attach(server *http.Server, public func(*tls.ClientHelloInfo) (*tls.Config, error)) {
	server.TLSConfig = &tls.Config{MinVersion: tls.VersionTLS13, GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if hello.ServerName == serverName {
			return l.server, nil
		}
		return public(hello)
	}}
	server.Protocols = new(http.Protocols)
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){l.raftProtocol: l.handOver}
}

// IsMember reports whether a request to a server that a Link is attached to comes from a member.
func IsMember(r *http.Request) bool {
	return r.TLS != nil && r.TLS.ServerName == serverName && len(r.TLS.VerifiedChains) > 0 && r.TLS.VerifiedChains[0][0].VerifyHostname(serverName) == nil
}

// lent is a connection that the HTTP server closes once Raft is done with it.
type lent struct {
	net.Conn
	giveBack func()
}

func (c lent) Close() error {
	c.giveBack()
	return nil
}

func (l *Link) handOver(_ *http.Server, conn *tls.Conn, _ http.Handler) {
	done := make(chan struct{})
	select {
	case l.arrivals <- lent{conn, sync.OnceFunc(func() { close(done) })}:
		select {
		case <-done:
		case <-l.closed:
		}
	case <-l.closed:
	}
}

// Accept returns the next connection that another member has made for Raft.
func (l *Link) Accept() (net.Conn, error) {
	select {
	case conn := <-l.arrivals:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Dial connects to another member for Raft.
func (l *Link) Dial(address string, timeout time.Duration) (net.Conn, error) {
	config := l.client.Clone()
	config.NextProtos = []string{l.raftProtocol}
	conn, err := tls.DialWithDialer(&net.Dialer{Timeout: min(timeout, dialTime)}, "tcp", address, config) //nolint:noctx // Raft gives none
	if err != nil {
		return nil, fmt.Errorf("reach the member at %s: %w", address, err)
	}
	return conn, nil
}

// Client calls the first of the members at the given addresses that answers.
func (l *Link) Client(addresses ...string) *transport.Transport {
	urls := make([]string, len(addresses))
	for i, address := range addresses {
		urls[i] = "https://" + address
	}
	return transport.Over(l.HTTP, urls, "")
}

// Close ends Raft's connections.
func (l *Link) Close() error {
	l.close()
	l.HTTP.CloseIdleConnections()
	return nil
}
