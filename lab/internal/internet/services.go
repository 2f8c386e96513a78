package internet

import (
	"context"
	"crypto/tls"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/miekg/dns"

	"drover.dev/drover/lab/internal/labca"
)

// Domain holds the lab's names. A host's name in it is the host; any other name is the Gateway.
const Domain = "lab.test"

// Serve answers DNS, HTTP and HTTPS at the Gateway until ctx ends. sites routes by host name.
func (n *Internet) Serve(ctx context.Context, ca *labca.CA, sites *http.ServeMux) error {
	sites.HandleFunc("web."+Domain+"/", func(w http.ResponseWriter, r *http.Request) {
		// A pod's own address has no route back from here, so an answer proves the masquerade.
		host, _, _ := net.SplitHostPort(r.RemoteAddr)
		_, _ = fmt.Fprintf(w, "hello, %s\n", host) //nolint:gosec // an IP address
	})
	pair, err := ca.Issue(pkix.Name{CommonName: Domain}, "*."+Domain)
	if err != nil {
		return err
	}
	certificate, certErr := tls.X509KeyPair(pair.Cert, pair.Key)
	plain, plainErr := Router.Listen(ctx, netip.AddrPortFrom(Gateway, 80))
	secure, secureErr := Router.Listen(ctx, netip.AddrPortFrom(Gateway, 443))
	names, namesErr := Within(Router, func() (*net.UDPConn, error) {
		return net.ListenUDP("udp", net.UDPAddrFromAddrPort(netip.AddrPortFrom(Gateway, 53)))
	})
	if err := errors.Join(certErr, plainErr, secureErr, namesErr); err != nil {
		return err
	}
	web := &http.Server{Handler: sites, ReadHeaderTimeout: time.Minute}
	resolver := &dns.Server{PacketConn: names, Handler: dns.HandlerFunc(n.resolve)}
	go func() { _ = web.Serve(plain) }()
	go func() {
		_ = web.Serve(tls.NewListener(secure, &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}))
	}()
	go func() { _ = resolver.ActivateAndServe() }()
	context.AfterFunc(ctx, func() { _, _ = web.Close(), names.Close() })
	return nil
}

func (n *Internet) resolve(w dns.ResponseWriter, query *dns.Msg) {
	answer := new(dns.Msg).SetReply(query)
	answer.RecursionAvailable = true
	question := query.Question[0]
	name, ours := strings.CutSuffix(strings.ToLower(question.Name), "."+Domain+".")
	address := Gateway
	if host, found := n.Lookup(name); found {
		address = host.Public
	}
	if !ours {
		answer.Rcode = dns.RcodeNameError
	} else if question.Qtype == dns.TypeA {
		answer.Answer = []dns.RR{&dns.A{Hdr: dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: 5}, A: address.AsSlice()}}
	}
	_ = w.WriteMsg(answer) // the client asks again
}
