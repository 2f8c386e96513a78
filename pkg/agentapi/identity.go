package agentapi

import (
	"context"
	"crypto/tls"
	"crypto/x509/pkix"
	"net/http"
	"time"

	"k8s.io/client-go/util/cert"

	"drover.dev/drover/pkg/api"
)

// TermsRequest asks what a token is good for, without using it up.
type TermsRequest struct {
	Token string `json:"token"`
}

// Terms are what a host must be fit for.
type Terms struct {
	Role api.Role `json:"role"`
	// Bought is set for a Fleet's machine.
	Bought         bool        `json:"bought"`
	Network        api.Network `json:"network"`
	KubeletVersion string      `json:"kubeletVersion"`
	Now            time.Time   `json:"now"`
}

// Renewed is a new certificate, and the authority that signed it, which from then on is the one to believe.
type Renewed struct {
	Certificate []byte `json:"certificate"`
	CA          []byte `json:"ca"`
}

// Terms checks a token.
func (c *Client) Terms(ctx context.Context, token string) (Terms, error) {
	return c.t.Load().Call[Terms](ctx, http.MethodPost, PathTerms, TermsRequest{Token: token})
}

// Standing returns the terms of a machine that has enrolled, or why it no longer counts.
func (c *Client) Standing(ctx context.Context) (Terms, error) {
	return c.t.Load().Get[Terms](ctx, PathTerms)
}

// renewalDue reports whether two thirds of the certificate's life are over, or another authority has taken over.
func (c *Client) renewalDue(caPin string, now time.Time) bool {
	leaf := c.certificate.Leaf
	return caPin != c.caPin || now.After(leaf.NotAfter.Add(-leaf.NotAfter.Sub(leaf.NotBefore)/3))
}

// renew gets a new certificate for the machine's key, and uses it once it is saved.
func (c *Client) renew(ctx context.Context, save func(Renewed) error) error {
	request, err := cert.MakeCSR(c.certificate.PrivateKey, &pkix.Name{}, nil, nil)
	if err != nil {
		return err
	}
	renewed, err := c.t.Load().Call[Renewed](ctx, http.MethodPost, PathRenew, Certificate{PEM: request})
	if err != nil {
		return err
	}
	chain, err := cert.ParseCertsPEM(renewed.Certificate)
	if err == nil && save != nil {
		err = save(renewed)
	}
	if err != nil {
		return err
	}
	defer c.t.Load().Close()
	return c.connect(renewed.CA, &tls.Certificate{Certificate: [][]byte{chain[0].Raw}, Leaf: chain[0], PrivateKey: c.certificate.PrivateKey})
}
