package app_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/lab/emulator/hetzner"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

func bootReport(r *rig.Rig, token, text string) {
	r.Helper()
	request := httptest.NewRequestWithContext(r.Context(), http.MethodPost, agentapi.PathBootReport, strings.NewReader(text))
	request.Header.Set("Authorization", "Bearer "+token)
	if reply, err := r.Serve(request); err != nil || reply.Code != http.StatusNoContent {
		r.Fatalf("boot report: %v %v", reply, err)
	}
}

// buyOne returns the user data of a new server that does not run it.
func buyOne(r *rig.Rig) string {
	r.ApplyFleet()
	r.Cloud.Inject(func(f *emulator.Faults) { f.NoBoot = true })
	r.Deploy("web", 1, "1")
	r.Until(time.Second, "a server", func() bool { return len(r.Cloud.Servers()) == 1 })
	return r.Cloud.Servers()[0].Spec.UserData
}

func wantRefused(r *rig.Rig, request agentapi.EnrolRequest, why string) {
	r.Helper()
	if _, err := r.Enrol(request); api.StatusOf(err) != http.StatusForbidden {
		r.Errorf("%s: got %v, want a refusal", why, err)
	}
}

func TestAJoinTokenIsGoodForOneNamedMachine(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		userData := buyOne(r)
		for _, secret := range []string{hetzner.Token, r.Token, "PRIVATE KEY"} {
			if strings.Contains(userData, secret) {
				r.Errorf("the user data holds %q", secret)
			}
		}
		token := rig.TokenIn(userData)
		wantRefused(r, rig.NewEnrolRequest(token+"0"), "an altered token")
		impostor := rig.NewEnrolRequest(token)
		impostor.Name = "another"
		wantRefused(r, impostor, "another name")

		request := rig.NewEnrolRequest(token)
		for _, try := range []string{"the join", "its retry after a lost reply"} {
			self, err := r.Enrol(request)
			if err != nil || self.Certificate.Subject.CommonName != string(r.Machines()[0].Name) {
				r.Fatalf("%s: %v", try, err)
			}
		}
		wantRefused(r, rig.NewEnrolRequest(token), "another host after the join")
	})
}

func TestAJoinTokenExpires(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		token := rig.TokenIn(buyOne(r))
		// Blind, so that the machine is still there and only the token's age can be the cause.
		r.Cluster.SetDown(true)
		if r.Pass(16 * time.Minute); len(r.Machines(api.Provisioned)) != 1 {
			r.Fatalf("want the machine still waiting:\n%s", r.Summary())
		}
		wantRefused(r, rig.NewEnrolRequest(token), "after the deadline")
	})
}

func TestTheAPINeedsAToken(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		for _, token := range []string{"", "drv_wrong"} {
			if _, err := r.As[api.Status](r.Context(), rig.Caller{Token: token}, http.MethodGet, "/v1/status", nil); api.StatusOf(err) != http.StatusUnauthorized {
				r.Errorf("with the token %q: got %v, want 401", token, err)
			}
		}
		type document struct{ Paths map[string]struct{} }
		if spec, err := r.As[document](r.Context(), rig.Caller{}, http.MethodGet, "/openapi.json", nil); err != nil || len(spec.Paths) == 0 {
			r.Errorf("the OpenAPI document has %d paths: %v", len(spec.Paths), err)
		}
	})
}
