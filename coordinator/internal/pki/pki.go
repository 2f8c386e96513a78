// Package pki is the coordinator's certificate authority, for its own API and for agents.
//
// During a rotation there are two authorities. Agents of either are let in, and the API's certificate verifies against
// either, because the old authority vouches for the new one.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"log/slog"
	"sync"
	"time"

	"drover.dev/drover/coordinator/internal/records"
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
	current string       = "current"

	authorities store.Table[string, stored] = "authorities"
)

type stored struct {
	Certificate []byte      `json:"certificate"`
	Key         seal.Sealed `json:"key"`
	// Previous is the certificate of the authority that is being replaced, and Bridge its word for this one.
	Previous []byte `json:"previous,omitempty"`
	Bridge   []byte `json:"bridge,omitempty"`
}

// authority is a stored one, opened.
type authority struct {
	*stored
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
	// previous is nil outside a rotation.
	previous *x509.Certificate
}

// CA signs certificates.
type CA struct {
	state   func() *store.State
	sealKey *seal.Key

	mu     sync.Mutex
	opened *authority
}

// generate makes an authority, to follow an old one unless that is nil.
func generate(old *authority, sealKey *seal.Key, now time.Time) (*stored, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Drover CA " + records.RandomID(8)}, NotBefore: now.Add(-skew), NotAfter: now.Add(10 * year),
		// The one step below it is the bridge to its successor.
		IsCA: true, BasicConstraintsValid: true, MaxPathLen: 1, KeyUsage: x509.KeyUsageCertSign,
	}
	der, certificateErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	keyDER, keyErr := x509.MarshalECPrivateKey(key)
	made := &stored{Certificate: der, Key: sealKey.Seal(purpose, keyDER)}
	if old != nil {
		made.Previous = old.Certificate
		made.Bridge, err = x509.CreateCertificate(rand.Reader, template, old.certificate, key.Public(), old.key)
	}
	return made, errors.Join(err, certificateErr, keyErr)
}

// Create stores a new authority.
func Create(tx *store.Tx, sealKey *seal.Key, now time.Time) error {
	made, err := generate(nil, sealKey, now)
	if err == nil {
		authorities.Put(tx, current, made)
	}
	return err
}

func open(s *store.State, sealKey *seal.Key) (*authority, error) {
	a := &authority{stored: authorities.Get(s, current)}
	if a.stored == nil {
		return nil, errors.New("the store holds no certificate authority: run `drover-coordinator init` on an empty directory")
	}
	keyDER, err := sealKey.Open(purpose, a.Key)
	if err != nil {
		return nil, err
	}
	var keyErr, previousErr error
	a.key, keyErr = x509.ParseECPrivateKey(keyDER)
	a.certificate, err = x509.ParseCertificate(a.Certificate)
	if a.Previous != nil {
		a.previous, previousErr = x509.ParseCertificate(a.Previous)
	}
	return a, errors.Join(err, keyErr, previousErr)
}

// Follow opens the stored authority, and keeps up with its rotations.
func Follow(state func() *store.State, sealKey *seal.Key) (*CA, error) {
	opened, err := open(state(), sealKey)
	return &CA{state: state, sealKey: sealKey, opened: opened}, err
}

func (ca *CA) authority() *authority {
	ca.mu.Lock()
	defer ca.mu.Unlock()
	if state := ca.state(); authorities.Get(state, current) != ca.opened.stored {
		if opened, err := open(state, ca.sealKey); err == nil {
			ca.opened = opened
		} else {
			slog.Error("cannot open the new certificate authority", "error", err)
		}
	}
	return ca.opened
}

func encode(der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// PEM returns the certificate of the authority that signs now.
func (ca *CA) PEM() []byte { return encode(ca.authority().Certificate) }

// StoredPEM is PEM for a caller that has no need of the key.
func StoredPEM(s *store.State) []byte { return encode(authorities.Get(s, current).Certificate) }

// Pin returns what a joining machine checks the authority against.
func (ca *CA) Pin() string { return certs.Pin(ca.PEM()) }

// ByPin returns the certificate of a trusted authority, or nil. A machine may boot with the pin from before a rotation.
func (ca *CA) ByPin(pin string) []byte {
	a := ca.authority()
	for _, der := range [][]byte{a.Certificate, a.Previous} {
		if der != nil && certs.Pin(encode(der)) == pin {
			return encode(der)
		}
	}
	return nil
}

// SignAgent certifies a key as a machine's. Nothing of the request but its key is used.
func (ca *CA) SignAgent(request *x509.CertificateRequest, name api.MachineName, now time.Time) ([]byte, error) {
	passport, err := passportFor(records.Machines.Get(ca.state(), name))
	if err != nil {
		return nil, err
	}
	a := ca.authority()
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject:   pkix.Name{CommonName: string(name), Organization: []string{"drover:agents"}},
		NotBefore: now.Add(-skew), NotAfter: now.Add(year), URIs: passport,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, a.certificate, request.PublicKey, a.key)
	return encode(der), err
}
