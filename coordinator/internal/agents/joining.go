package agents

import (
	"io"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/web"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/certs"
)

func (s *Service) serveCA(w http.ResponseWriter, r *http.Request) {
	ca := s.Desk.CA.ByPin(r.PathValue("pin"))
	if ca == nil {
		web.Fail(w, api.Errorf(http.StatusNotFound, "this coordinator has no CA with that pin: check the address, and copy the pin again"))
		return
	}
	w.Header().Set("Content-Type", "application/x-pem-file")
	_, _ = w.Write(ca) //nolint:gosec // our own certificate
}

func (s *Service) enrol(w http.ResponseWriter, r *http.Request) {
	request, err := web.Read[agentapi.EnrolRequest](w, r)
	if err != nil {
		web.Fail(w, err)
		return
	}
	from, _ := netip.ParseAddrPort(r.RemoteAddr)
	enrolled, err := s.Desk.Enrol(r.Context(), request, from.Addr().Unmap())
	web.Reply(w, enrolled, err)
}

// bootReport hears from the boot script before there is an agent: the step on the first line, then its error.
func (s *Service) bootReport(w http.ResponseWriter, r *http.Request) {
	m, err := s.Desk.Booting(web.Bearer(r))
	if err != nil {
		web.Fail(w, err)
		return
	}
	text, _ := io.ReadAll(io.LimitReader(r.Body, 4096)) // half a report is better than none
	step, failure, _ := strings.Cut(string(text), "\n")
	s.Presence.Report(m, agentapi.Report{Activity: printable(step), Error: printable(failure)})
	w.WriteHeader(http.StatusNoContent)
}

func (s *Service) termsOf(m *api.Machine) agentapi.Terms {
	state := s.Store.State()
	return agentapi.Terms{
		Role: m.Role, Bought: !m.SelfManaged(), Network: records.ClusterOf(state).Network,
		KubeletVersion: software(state, m)[agentapi.ComponentKubelet], Now: time.Now(),
	}
}

func (s *Service) terms(w http.ResponseWriter, r *http.Request) {
	request, err := web.Read[agentapi.TermsRequest](w, r)
	if err != nil {
		web.Fail(w, err)
		return
	}
	m, err := s.Desk.Expected(request.Token)
	if err != nil {
		web.Fail(w, err)
		return
	}
	web.Reply(w, s.termsOf(m), nil)
}

func (s *Service) standing(w http.ResponseWriter, _ *http.Request, m *api.Machine) error {
	web.Reply(w, s.termsOf(m), nil)
	return nil
}

func (s *Service) renew(w http.ResponseWriter, r *http.Request, m *api.Machine) error {
	body, err := web.Read[agentapi.Certificate](w, r)
	if err != nil {
		return err
	}
	request, err := certs.ParseRequest(body.PEM)
	if err != nil || certs.HashKey(request.RawSubjectPublicKeyInfo) != m.Enrolment.KeyHash {
		return api.Invalid("pem", "not a certificate request for the key of machine %s", m.Name)
	}
	signed, err := s.Desk.CA.SignAgent(request, m.Name, time.Now())
	web.Reply(w, agentapi.Renewed{Certificate: signed, CA: s.Desk.CA.PEM()}, err)
	return nil
}
