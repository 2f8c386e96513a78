package app_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/certs"
	"drover.dev/drover/pkg/drain"
)

func ownHost(r *rig.Rig, name api.MachineName, edits ...func(*agentapi.EnrolRequest)) (rig.Caller, error) {
	request := rig.NewEnrolRequest(r.MustCall[api.Invitation](http.MethodPost, "/v1/tokens", api.JoinTokenSpec{}).Token)
	request.Name = name
	for _, edit := range edits {
		edit(&request)
	}
	return r.Enrol(request)
}

func statusAs(r *rig.Rig, caller rig.Caller, method, path string, body any) int {
	_, err := r.As[json.RawMessage](r.Context(), caller, method, path, body)
	return api.StatusOf(err)
}

func TestAnAgentCannotPassForAnotherMachine(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet()
		r.Deploy("web", 1, "1")
		r.AwaitRunning(1)
		victim := r.Machines()[0]
		if _, err := ownHost(r, victim.Name); api.StatusOf(err) != http.StatusConflict {
			r.Errorf("taking its name: %v", err)
		}
		if _, err := ownHost(r, "copy", func(e *agentapi.EnrolRequest) { e.WireGuardKey = victim.Enrolment.WireGuardKey }); api.StatusOf(err) != http.StatusForbidden {
			r.Errorf("taking its WireGuard key: %v", err)
		}
		key, err := certs.NewKey()
		r.Must(err)
		asVictim, err := certs.NewRequest(key, certs.NodeSubject(victim.Name))
		r.Must(err)
		host, err := ownHost(r, "host", func(e *agentapi.EnrolRequest) { e.CSR = asVictim })
		if r.Must(err); host.Certificate.Subject.CommonName != "host" {
			r.Errorf("its request's subject was believed: %s", host.Certificate.Subject)
		}
		if status := statusAs(r, host, http.MethodPost, agentapi.PathKubeletCertificate, agentapi.Certificate{PEM: asVictim}); status/100 != 4 {
			r.Errorf("asking for its kubelet's certificate: %d", status)
		}
		claims := map[string]any{"name": victim.Name, "id": victim.ID, "overlayIP": victim.OverlayIP, "podCIDR": victim.PodCIDR, "error": "broken"}
		statusAs(r, host, http.MethodPost, agentapi.PathReport+"?name="+string(victim.Name), claims)
		update, err := r.As[agentapi.Update](r.Context(), host, http.MethodGet, agentapi.PathDesired+"?name="+string(victim.Name), nil)
		if r.Must(err); update.Desired.Name != "host" || update.Desired.OverlayIP == victim.OverlayIP || update.Desired.PodCIDR == victim.PodCIDR {
			r.Errorf("it was told %+v", update.Desired)
		}
		if seen := r.MustCall[api.Machine](http.MethodGet, "/v1/machines/"+string(victim.Name), nil); seen.Live.Error != "" {
			r.Errorf("its report was taken for the other's: %+v", seen.Live)
		}
	})
}

func TestEveryOperationNeedsATokenAndEveryWriteAnAdmins(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		host, err := ownHost(r, "host")
		r.Must(err)
		viewer := rig.Caller{Token: r.MustCall[api.IssuedToken](http.MethodPost, "/v1/access-tokens", api.AccessTokenSpec{Name: "viewer"}).Token}
		document := r.MustCall[struct {
			Paths map[string]map[string]struct {
				Effect string `json:"x-effect"`
			}
		}](http.MethodGet, "/openapi.json", nil)
		before := r.Store.State().Revision()
		for path, operations := range document.Paths {
			for method, operation := range operations {
				method, path := strings.ToUpper(method), strings.NewReplacer("{", "", "}", "").Replace(path)
				if path == "/v1/session" {
					continue
				}
				if status := statusAs(r, host, method, path, nil); status != http.StatusUnauthorized {
					r.Errorf("an agent's %s %s = %d", method, path, status)
				}
				if path != "/v1/changes" && statusAs(r, viewer, method, path, struct{}{}) != http.StatusForbidden && method != http.MethodGet && operation.Effect != "reads" {
					r.Errorf("a viewer may %s %s", method, path)
				}
			}
		}
		if len(document.Paths) < 20 || r.Store.State().Revision() != before {
			r.Errorf("%d paths were tried, and the records went from revision %d to %d", len(document.Paths), before, r.Store.State().Revision())
		}
		for _, path := range []string{"/agent/../v1/status", "//v1/status", "/x/%2e%2e/v1/status", "/member/v1/admin"} {
			if reply, err := r.Serve(httptest.NewRequestWithContext(r.Context(), http.MethodGet, "https://coordinator.invalid"+path, nil)); err != nil || strings.Contains(reply.Body.String(), "clusterID") {
				r.Errorf("GET %s gets round the guard (%v)", path, err)
			}
		}
	})
}

func TestFalseReportsBuyAndDeleteNothing(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.OnlySmall)
		r.Deploy("web", 3, "1500m")
		r.AwaitRunning(3)
		r.Pass(time.Minute)
		before := r.Machines()
		for range 30 {
			r.Agents.Tell(before[0].Name, func(report *agentapi.Report) {
				report.Bootstrapped, report.Error, report.Quiet = false, "everything is broken", "done"
				report.Notice = &agentapi.NoticeReport{ReclaimAt: time.Now(), Alone: true}
				report.Drain = &agentapi.DrainReport{Started: time.Now(), State: drain.Done}
			})
			r.Pass(time.Minute)
		}
		if !reflect.DeepEqual(r.Machines(), before) || r.Cloud.Stats().Created != 3 || len(r.Cluster.Evictions()) != 0 {
			r.Errorf("the reports had an effect:\n%s", r.Summary())
		}
	})
}

func TestADeletedMachinesCertificateStopsWorkingAtOnce(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		old, err := ownHost(r, "host")
		r.Must(err)
		r.MustCall[api.Machine](http.MethodDelete, "/v1/machines/host", nil)
		r.Until(time.Minute, "the machine to go", func() bool { return len(r.Machines()) == 0 })
		if status := statusAs(r, old, http.MethodGet, agentapi.PathDesired, nil); status != http.StatusGone {
			r.Errorf("its poll = %d", status)
		}
		_, err = ownHost(r, "host")
		r.Must(err)
		for _, path := range []string{agentapi.PathReport, agentapi.PathRenew} {
			if status := statusAs(r, old, http.MethodPost, path, struct{}{}); status != http.StatusForbidden {
				r.Errorf("once another has its name, its %s = %d", path, status)
			}
		}
	})
}

func TestARotationWaitsForEveryMachineAndThenShutsTheOldAuthorityOut(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		old, err := ownHost(r, "old")
		r.Must(err)
		r.MustCall[api.Authority](http.MethodPost, "/v1/ca/rotation", nil)
		fresh, err := ownHost(r, "fresh")
		r.Must(err)
		reports := func() [2]int {
			return [2]int{statusAs(r, old, http.MethodPost, agentapi.PathReport, struct{}{}), statusAs(r, fresh, http.MethodPost, agentapi.PathReport, struct{}{})}
		}
		if got := reports(); got != [2]int{} {
			r.Errorf("during the rotation: %v", got)
		}
		if _, err := r.Call[api.Authority](http.MethodDelete, "/v1/ca/rotation", nil); err == nil || !strings.Contains(err.Error(), "not every machine has moved") {
			r.Errorf("finishing early: %v", err)
		}
		r.MustCall[api.Authority](http.MethodDelete, "/v1/ca/rotation?force=true", nil)
		if got := reports(); got != [2]int{http.StatusUnauthorized, 0} {
			r.Errorf("after the rotation: %v", got)
		}
	})
}

func TestOneBusyAgentDoesNotHoldUpAnother(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		busy, busyErr := ownHost(r, "busy")
		quiet, quietErr := ownHost(r, "quiet")
		r.Must(errors.Join(busyErr, quietErr))
		sent := 0
		for sent < 5000 && statusAs(r, busy, http.MethodPost, agentapi.PathReport, struct{}{}) != http.StatusTooManyRequests {
			sent++
		}
		if sent != 1000 || statusAs(r, quiet, http.MethodPost, agentapi.PathReport, struct{}{}) != 0 {
			r.Errorf("%d reports were taken at once, want 1000 and the other agent's", sent)
		}
	})
}
