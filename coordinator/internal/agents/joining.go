package agents

import (
	"io"
	"net/http"
	"net/netip"
	"strings"

	"drover.dev/drover/coordinator/internal/web"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

func (s *Service) serveCA(w http.ResponseWriter, r *http.Request) {
	if r.PathValue("pin") != s.Desk.CA.Pin() {
		web.Fail(w, api.Errorf(http.StatusNotFound, "this coordinator has no CA with that pin: check the address, and copy the pin again"))
		return
	}
	_, _ = w.Write(s.Desk.CA.PEM())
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
	s.Presence.Report(m.ID, agentapi.Report{Activity: printable(step), Error: printable(failure)})
	w.WriteHeader(http.StatusNoContent)
}
