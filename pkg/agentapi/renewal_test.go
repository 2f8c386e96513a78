package agentapi

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/certs"
)

func TestASessionRenewsAnAgeingCertificateAndUsesTheNewOne(t *testing.T) {
	public, key, _ := ed25519.GenerateKey(nil)
	issue := func(age time.Duration) *x509.Certificate {
		template := &x509.Certificate{NotBefore: time.Now().Add(-age), NotAfter: time.Now().Add(30*time.Hour - age)}
		der, _ := x509.CreateCertificate(rand.Reader, template, template, public, key)
		certificate, _ := x509.ParseCertificate(der)
		return certificate
	}
	encode := func(c *x509.Certificate) []byte {
		return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw})
	}
	old, fresh := issue(21*time.Hour), issue(0)

	server := httptest.NewUnstartedServer(nil)
	ca := func() []byte { return encode(server.Certificate()) }
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == PathRenew:
			_ = json.NewEncoder(w).Encode(Renewed{Certificate: encode(fresh), CA: ca()})
		case r.URL.Path == PathDesired && r.TLS.PeerCertificates[0].Equal(fresh):
			// The one answer that ends a session.
			w.WriteHeader(http.StatusGone)
		default:
			_ = json.NewEncoder(w).Encode(Update{Desired: &Desired{CAPin: certs.Pin(ca())}})
		}
	})
	server.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert, MinVersion: tls.VersionTLS13}
	server.StartTLS()
	defer server.Close()

	connect := func(leaf *x509.Certificate) *Client {
		client, err := NewClient([]string{server.URL}, ca(), &tls.Certificate{Certificate: [][]byte{leaf.Raw}, Leaf: leaf, PrivateKey: key})
		if err != nil {
			t.Fatal(err)
		}
		return client
	}
	if young := connect(issue(19 * time.Hour)); young.renewalDue(certs.Pin(ca()), time.Now()) || !young.renewalDue("another CA", time.Now()) {
		t.Error("a young certificate is due only when the CA has changed")
	}
	var saved []byte
	session := &Session{Client: connect(old), SaveRenewed: func(r Renewed) error {
		saved = r.Certificate
		return nil
	}}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := session.Run(ctx, func(context.Context, Update) {}); api.StatusOf(err) != http.StatusGone || string(saved) != string(encode(fresh)) {
		t.Errorf("the session ended with %v, having saved %q", err, saved)
	}
}
