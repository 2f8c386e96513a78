package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"net/url"
	"slices"
	"sync"
	"time"

	"drover.dev/drover/coordinator/internal/records"
)

// ServerTLS returns the API's configuration, for the given hosts and those of all members. It follows rotations and
// changes of membership.
func (ca *CA) ServerTLS(hosts []string, now time.Time) (*tls.Config, error) {
	var (
		mu      sync.Mutex
		config  *tls.Config
		signer  *authority
		cluster *records.Cluster
	)
	latest := func(*tls.ClientHelloInfo) (_ *tls.Config, err error) {
		mu.Lock()
		defer mu.Unlock()
		if a, c := ca.authority(), records.ClusterOf(ca.state()); config == nil || a != signer || c != cluster {
			signer, cluster = a, c
			config, err = a.serverTLS(slices.Concat(hosts, hostsOf(c)), now)
		}
		return config, err
	}
	first, err := latest(nil)
	if err != nil {
		return nil, err
	}
	outer := first.Clone()
	outer.GetConfigForClient = latest
	return outer, nil
}

func hostsOf(cluster *records.Cluster) (hosts []string) {
	if cluster == nil {
		return nil
	}
	for _, server := range cluster.Servers {
		if u, err := url.Parse(server); err == nil {
			hosts = append(hosts, u.Hostname())
		}
	}
	return hosts
}

// serverTLS makes a key that lives in memory only, so its certificate may last as long as the authority.
func (a *authority) serverTLS(hosts []string, now time.Time) (*tls.Config, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Drover coordinator"}, NotBefore: now.Add(-skew), NotAfter: a.certificate.NotAfter,
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	for _, host := range slices.Compact(slices.Sorted(slices.Values(hosts))) {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, a.certificate, key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	chain, agents := [][]byte{der}, x509.NewCertPool()
	agents.AddCert(a.certificate)
	if a.previous != nil {
		chain = append(chain, a.Bridge)
		agents.AddCert(a.previous)
	}
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: chain, PrivateKey: key}}, NextProtos: []string{"h2", "http/1.1"},
		ClientAuth: tls.VerifyClientCertIfGiven, ClientCAs: agents, MinVersion: tls.VersionTLS13,
	}, nil
}
