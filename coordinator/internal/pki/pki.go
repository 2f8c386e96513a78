// Package pki is the coordinator's certificate authority, for its own API and for agents.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"time"

	"drover.dev/drover/coordinator/internal/seal"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/certs"
)

const (
	year = 365 * 24 * time.Hour
	// skew lets a machine whose clock is a little behind accept a new certificate.
	skew = time.Hour

	purpose seal.Purpose = "ca key"
	current              = "current"

	authorities store.Table[string, stored] = "authorities"
)

type stored struct {
	Certificate []byte      `json:"certificate"`
	Key         seal.Sealed `json:"key"`
}

// CA signs certificates.
type CA struct {
	certificate *x509.Certificate
	key         crypto.Signer
}

// Create stores a new authority.
func Create(tx *store.Tx, sealKey *seal.Key, now time.Time) error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Drover CA"}, NotBefore: now.Add(-skew), NotAfter: now.Add(10 * year),
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return err
	}
	keyDER, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return err
	}
	authorities.Put(tx, current, &stored{Certificate: der, Key: sealKey.Seal(purpose, keyDER)})
	return nil
}

// Load opens the stored authority.
func Load(s *store.State, sealKey *seal.Key) (*CA, error) {
	record := authorities.Get(s, current)
	if record == nil {
		return nil, errors.New("the store holds no certificate authority: run `drover-coordinator init` on an empty directory")
	}
	keyDER, err := sealKey.Open(purpose, record.Key)
	if err != nil {
		return nil, err
	}
	key, err := x509.ParseECPrivateKey(keyDER)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(record.Certificate)
	return &CA{certificate: certificate, key: key}, err
}

func encode(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// PEM returns the authority's certificate.
func (ca *CA) PEM() []byte { return encode(ca.certificate.Raw) }

// Pin returns what a joining machine checks the authority against.
func (ca *CA) Pin() string { return certs.Pin(ca.PEM()) }

// SignAgent certifies a key as a machine's. Nothing of the request but its key is used.
func (ca *CA) SignAgent(request *x509.CertificateRequest, name api.MachineName, now time.Time) ([]byte, error) {
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:   pkix.Name{CommonName: string(name), Organization: []string{"drover:agents"}},
		NotBefore: now.Add(-skew), NotAfter: now.Add(year),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, ca.certificate, request.PublicKey, ca.key)
	return encode(der), err
}

// ServerTLS returns the API's configuration. Its key lives in memory only, so it may last as long as the authority.
func (ca *CA) ServerTLS(hosts []string, now time.Time) (*tls.Config, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Drover coordinator"}, NotBefore: now.Add(-skew), NotAfter: ca.certificate.NotAfter,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.certificate, key.Public(), ca.key)
	if err != nil {
		return nil, err
	}
	agents := x509.NewCertPool()
	agents.AddCert(ca.certificate)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}},
		ClientAuth:   tls.VerifyClientCertIfGiven, ClientCAs: agents, MinVersion: tls.VersionTLS13,
	}, nil
}
