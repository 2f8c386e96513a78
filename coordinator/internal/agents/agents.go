// Package agents is the coordinator's side of package agentapi. An agent reaches only its own machine through it.
package agents

import (
	"net/http"

	"drover.dev/drover/coordinator/internal/artifacts"
	"drover.dev/drover/coordinator/internal/enrol"
	"drover.dev/drover/coordinator/internal/figures"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/kubeletcerts"
	"drover.dev/drover/coordinator/internal/mesh"
	"drover.dev/drover/coordinator/internal/presence"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/registries"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/coordinator/internal/web"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/certs"
	"drover.dev/drover/pkg/wake"
)

// Service answers agents.
type Service struct {
	Store     *store.Store
	View      *kube.View
	Logins    registries.Logins
	Desk      *enrol.Desk
	Mesh      *mesh.Mesh
	Presence  *presence.Board
	Figures   *figures.Exchange
	Approver  *kubeletcerts.Approver
	Artifacts *artifacts.Cache
	// Packages is the directory of the agent's debs.
	Packages string

	// WakeAll makes every poll look at its Desired again.
	WakeAll wake.Signal
}

// Wake makes one machine's poll look at its Desired again. A change of its record does so by itself.
func (s *Service) Wake(name api.MachineName) { s.Mesh.MachineChanged(name).Notify() }

// Register adds the agents' paths.
func (s *Service) Register(mux *http.ServeMux) {
	mux.HandleFunc("GET "+agentapi.PathCA+"{pin}", s.serveCA)
	mux.HandleFunc("GET "+agentapi.PathPackage+"{file}", s.servePackage)
	mux.HandleFunc("POST "+agentapi.PathBootReport, s.bootReport)
	mux.HandleFunc("POST "+agentapi.PathEnrol, s.enrol)
	mux.HandleFunc("POST "+agentapi.PathTerms, s.terms)
	mux.Handle("GET "+agentapi.PathTerms, s.Enrolled(s.standing))
	mux.Handle("POST "+agentapi.PathRenew, s.Enrolled(s.renew))
	mux.Handle("GET "+agentapi.PathDesired, s.Enrolled(s.poll))
	mux.Handle("POST "+agentapi.PathReport, s.Enrolled(s.report))
	mux.Handle("POST "+agentapi.PathQuestions, s.Enrolled(s.Figures.Listen))
	mux.Handle("POST "+agentapi.PathKubeletCertificate, s.Enrolled(s.kubeletCertificate))
	mux.Handle("GET "+agentapi.PathArtifacts+"{component}", s.Enrolled(s.serveArtifact))
	mux.Handle("GET "+agentapi.PathArtifacts+"{component}/{program}", s.Enrolled(s.serveArtifact))
}

// caller returns the machine whose certificate came with a request. It asks the records each time, so a deleted
// machine's certificate stops working at once.
func caller(s *store.State, r *http.Request) (*api.Machine, error) {
	if r.TLS == nil || len(r.TLS.VerifiedChains) == 0 {
		return nil, api.Errorf(http.StatusUnauthorized, "this path needs an agent's certificate: run `drover-agent join` first")
	}
	leaf := r.TLS.VerifiedChains[0][0]
	m := records.Machines.Get(s, api.MachineName(leaf.Subject.CommonName))
	// An agent uninstalls on 410, so a record that is merely missing, as after a restore, must not give that.
	if m == nil || m.Enrolment.KeyHash != certs.HashKey(leaf.RawSubjectPublicKeyInfo) {
		return nil, api.Errorf(http.StatusForbidden, "the coordinator does not know this host as machine %s: join again with a new token", leaf.Subject.CommonName)
	}
	if m.Phase.Gone() {
		return nil, api.Errorf(http.StatusGone, "machine %s has been deleted: join again with a new token", m.Name)
	}
	return m, nil
}

// Enrolled hands a request to handle together with the machine that made it.
func (s *Service) Enrolled(handle func(http.ResponseWriter, *http.Request, *api.Machine) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m, err := caller(s.Store.State(), r)
		if err == nil {
			err = handle(w, r, m)
		}
		if err != nil {
			web.Fail(w, err)
		}
	})
}

func printable(text string) string { return api.Printable(text, 1000) }

func (s *Service) report(w http.ResponseWriter, r *http.Request, m *api.Machine) error {
	report, err := web.Read[agentapi.Report](w, r)
	if err != nil {
		return err
	}
	report.Activity, report.Error, report.NoSandbox = printable(report.Activity), printable(report.Error), printable(report.NoSandbox)
	s.hearUpkeep(m, &report)
	s.hearOverlay(m, &report)
	s.Presence.Report(m, report)
	if err := s.recordFacts(r.Context(), m, report.Facts); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *Service) kubeletCertificate(w http.ResponseWriter, r *http.Request, m *api.Machine) error {
	request, err := web.Read[agentapi.Certificate](w, r)
	if err != nil {
		return err
	}
	signed, err := s.Approver.Issue(r.Context(), m, request.PEM)
	web.Reply(w, agentapi.Certificate{PEM: signed}, err)
	return nil
}
