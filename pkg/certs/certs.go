// Package certs makes and reads the keys and certificate requests that agents and the coordinator exchange, in PEM.
package certs

import (
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"

	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"drover.dev/drover/pkg/api"
)

// Pin is the SHA-256 of a CA's PEM file, so that a boot script can check it with sha256sum.
func Pin(caPEM []byte) string {
	sum := sha256.Sum256(caPEM)
	return hex.EncodeToString(sum[:])
}

// HashKey identifies a public key given as DER SubjectPublicKeyInfo.
func HashKey(info []byte) api.KeyHash { return api.KeyHash(Pin(info)) }

// NewKey returns a new P-256 key.
func NewKey() ([]byte, error) { return keyutil.MakeEllipticPrivateKeyPEM() }

// NewRequest returns a certificate request signed by the key.
func NewRequest(keyPEM []byte, subject pkix.Name) ([]byte, error) {
	key, err := keyutil.ParsePrivateKeyPEM(keyPEM)
	if err != nil {
		return nil, err
	}
	return cert.MakeCSR(key, &subject, nil, nil)
}

// ParseRequest reads a certificate request and checks that its sender holds the key.
func ParseRequest(requestPEM []byte) (*x509.CertificateRequest, error) {
	block, _ := pem.Decode(requestPEM)
	if block == nil {
		return nil, errors.New("the certificate request is not PEM")
	}
	request, err := x509.ParseCertificateRequest(block.Bytes)
	if err != nil {
		return nil, fmt.Errorf("read the certificate request: %w", err)
	}
	return request, request.CheckSignature()
}

// NodeUserPrefix starts the user name of every kubelet.
const NodeUserPrefix = "system:node:"

// NodeSubject is the identity that Kubernetes gives a node's kubelet.
func NodeSubject(name api.MachineName) pkix.Name {
	return pkix.Name{CommonName: NodeUserPrefix + string(name), Organization: []string{"system:nodes"}}
}
