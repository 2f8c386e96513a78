package pki

import (
	"bytes"
	"compress/flate"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/url"
	"sync"
	"time"

	"drover.dev/drover/pkg/api"
)

// An agent's certificate carries a passport: the machine's record as it was at the signing. A coordinator that has been
// restored from an older backup can then take the machine back without believing anything that the agent says.
const (
	passportScheme = "drover-machine"
	// longestPassport keeps the certificate well within what TLS carries.
	longestPassport = 16 << 10
)

// A packer takes a megabyte to make, and a thousand machines may enrol together.
var (
	packing      sync.Mutex
	sharedPacker = sync.OnceValue(func() *flate.Writer {
		packer, _ := flate.NewWriter(nil, flate.BestSpeed) // fails only for a bad level
		return packer
	})
)

func passportFor(m *api.Machine) ([]*url.URL, error) {
	if m == nil {
		return nil, nil
	}
	record := *m
	// These may hold secrets and be large, and the Fleet still has them.
	record.Template.UserScript, record.Template.Registries = "", api.Registries{}
	var packed bytes.Buffer
	packing.Lock()
	defer packing.Unlock()
	packer := sharedPacker()
	packer.Reset(&packed)
	if err := errors.Join(json.NewEncoder(packer).Encode(record), packer.Close()); err != nil || packed.Len() > longestPassport {
		return nil, err
	}
	return []*url.URL{{Scheme: passportScheme, Opaque: base64.RawURLEncoding.EncodeToString(packed.Bytes())}}, nil
}

// Issued returns when an agent's certificate was signed.
func Issued(certificate *x509.Certificate) time.Time { return certificate.NotBefore.Add(skew) }

// Passport returns the record in a certificate that has been verified, or nil.
func Passport(certificate *x509.Certificate) *api.Machine {
	for _, uri := range certificate.URIs {
		packed, err := base64.RawURLEncoding.DecodeString(uri.Opaque)
		var m api.Machine
		if uri.Scheme == passportScheme && err == nil && json.NewDecoder(flate.NewReader(bytes.NewReader(packed))).Decode(&m) == nil {
			return &m
		}
	}
	return nil
}
