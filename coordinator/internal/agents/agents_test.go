package agents_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
)

func invite(r *rig.Rig) api.Invitation {
	r.Helper()
	return r.MustCall[api.Invitation](http.MethodPost, "/v1/tokens", api.JoinTokenSpec{})
}

func enrol(r *rig.Rig, request agentapi.EnrolRequest) rig.Caller {
	r.Helper()
	self, err := r.Enrol(request)
	r.Must(err)
	return self
}

func poll(r *rig.Rig, self rig.Caller) (agentapi.Update, error) {
	return r.As[agentapi.Update](r.Context(), self, http.MethodGet, agentapi.PathDesired, nil)
}

func edit(r *rig.Rig, change func(*api.Machine)) {
	r.Helper()
	r.Must(r.Store.Update(r.Context(), func(tx *store.Tx) error {
		records.EditMachine(tx, r.Machines()[0], change)
		return nil
	}))
}

func wantStatus(r *rig.Rig, what string, err error, status int) {
	r.Helper()
	if api.StatusOf(err) != status {
		r.Errorf("%s: got %v, want status %d", what, err, status)
	}
}

// buyOne returns the user data of a new server that does not boot.
func buyOne(r *rig.Rig, spec func(*api.FleetSpec)) (userData string) {
	r.ApplyFleet(spec)
	r.Cloud.Inject(func(f *emulator.Faults) { f.NoBoot = true })
	r.Deploy("web", 1, "1")
	r.Until(time.Minute, "a server", func() bool { return len(r.Machines(api.Provisioned)) == 1 })
	return r.Cloud.Servers()[0].Spec.UserData
}

func TestAJoinThatWasCutOffGivesOneMachineAlsoWithANewToken(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		request := rig.NewEnrolRequest(invite(r).Token)
		enrol(r, request)
		request.Token = invite(r).Token
		enrol(r, request)
		if machines := r.Machines(); len(machines) != 1 {
			r.Errorf("there are %d machines", len(machines))
		}
		other := rig.NewEnrolRequest(request.Token)
		other.Hostname = "other"
		_, err := r.Enrol(other)
		wantStatus(r, "another host with the second token", err, http.StatusForbidden)
	})
}

func TestTokensAreListedWithoutSecretsAndCanBeRevoked(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		invitation := invite(r)
		_, secret, _ := strings.Cut(invitation.Token, ".")
		if list := string(r.MustCall[json.RawMessage](http.MethodGet, "/v1/tokens", nil)); !strings.Contains(list, string(invitation.ID)) || strings.Contains(list, secret) {
			r.Errorf("the list is %s", list)
		}
		r.MustCall[api.JoinToken](http.MethodDelete, "/v1/tokens/"+string(invitation.ID), nil)
		_, err := r.Enrol(rig.NewEnrolRequest(invitation.Token))
		wantStatus(r, "a revoked token", err, http.StatusForbidden)
	})
}

func TestOnlyADeletedMachineIsToldToUninstall(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		self := enrol(r, rig.NewEnrolRequest(invite(r).Token))
		r.MustCall[api.Machine](http.MethodDelete, "/v1/machines/host", nil)
		r.Until(time.Hour, "the deletion", func() bool { return len(r.Machines()) == 0 })
		_, err := poll(r, self)
		wantStatus(r, "a deleted machine", err, http.StatusGone)
		r.Must(r.Store.Update(r.Context(), func(tx *store.Tx) error {
			records.Machines.Delete(tx, "host")
			return nil
		}))
		if _, err := poll(r, self); err == nil || api.StatusOf(err) == http.StatusGone {
			r.Errorf("a machine without a record: got %v", err)
		}
	})
}

func TestALongUserScriptComesFromTheCoordinatorForTheFirstBootOnly(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		tooLong := rig.NewFleet(func(s *api.FleetSpec) { s.Template.UserScript = strings.Repeat("#", 70000) })
		if _, err := r.Call[api.Fleet](http.MethodPut, "/v1/fleets/pool", tooLong); err == nil || !strings.Contains(err.Error(), "70000 bytes and the limit is 65536") {
			r.Errorf("got %v, want both sizes", err)
		}
		script := strings.Repeat("date\n", 4096)
		userData := buyOne(r, func(s *api.FleetSpec) { s.Template.UserScript = script })
		self := enrol(r, rig.NewEnrolRequest(rig.TokenIn(userData)))
		if update, err := poll(r, self); err != nil || update.Desired.Kubelet.UserScript != script || len(userData) > 8<<10 {
			r.Fatalf("the script did not arrive, or went into the %d bytes of user data: %v", len(userData), err)
		}

		edit(r, func(m *api.Machine) { m.Enrolment = m.Enrolment.Revoked() })
		_, err := r.Enrol(rig.NewEnrolRequest(rig.TokenIn(userData)))
		wantStatus(r, "the first boot's token", err, http.StatusForbidden)
		self = enrol(r, rig.NewEnrolRequest(r.App().Desk.InvitationFor(r.Machines()[0]).Token))
		if update, err := poll(r, self); err != nil || update.Desired.Kubelet.UserScript != "" {
			r.Errorf("the second boot got the script too, or %v", err)
		}
	})
}

func TestARegistryLoginReachesOnlyItsFleetsAgents(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		login := func(password string) {
			r.MustCall[api.RegistryLogin](http.MethodPut, "/v1/registries/ghcr.io", api.RegistryCredential{Username: "me", Password: password})
		}
		login("first-secret")
		self := enrol(r, rig.NewEnrolRequest(rig.TokenIn(buyOne(r, func(s *api.FleetSpec) { s.Template.Registries.Logins = []api.RegistryHost{"ghcr.io"} }))))
		for _, path := range []string{"/v1/registries", "/v1/fleets", "/v1/machines"} {
			if reply := string(r.MustCall[json.RawMessage](http.MethodGet, path, nil)); strings.Contains(reply, "first-secret") {
				r.Errorf("%s shows the password", path)
			}
		}
		if update, _ := poll(r, enrol(r, rig.NewEnrolRequest(invite(r).Token))); len(update.Desired.Kubelet.Logins) > 0 {
			r.Error("a self-managed machine got the login")
		}
		login("second-secret")
		if update, _ := poll(r, self); len(update.Desired.Kubelet.Logins) != 1 || update.Desired.Kubelet.Logins[0].Password != "second-secret" {
			r.Errorf("the agent got %v", update.Desired.Kubelet.Logins)
		}
		_, err := r.Call[api.RegistryLogin](http.MethodDelete, "/v1/registries/ghcr.io", nil)
		wantStatus(r, "forgetting a login that is in use", err, http.StatusConflict)
	})
}

func TestGPUsBecomeLabelsAlsoWhenTheDriverComesLater(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		request := rig.NewEnrolRequest(invite(r).Token)
		request.Hardware.GPUs = api.GPUs{Count: 2, Model: "not, a label"}
		self := enrol(r, request)
		update, err := poll(r, self)
		r.Must(err)
		node := &corev1.Node{Spec: corev1.NodeSpec{ProviderID: update.Desired.Kubelet.ProviderID}}
		if node.Name, node.Labels = "host", update.Desired.Kubelet.Labels; node.Labels[api.LabelAcceleratorCount] != "2" || node.Labels[api.LabelAcceleratorName] != "" {
			r.Fatalf("it registers with %v", node.Labels)
		}
		r.Cluster.Put(node)
		r.Agents.SetReady("host", true)
		facts := &agentapi.Facts{GPUs: api.GPUs{Count: 2, Model: "l4", Memory: 24576}}
		_, err = r.As[struct{}](r.Context(), self, http.MethodPost, agentapi.PathReport, agentapi.Report{Bootstrapped: true, Facts: facts})
		r.Must(err)
		r.Until(5*time.Second, "the labels", func() bool {
			node := r.App().View.Node("host")
			return node != nil && node.Labels[api.LabelAcceleratorName] == "l4" && node.Labels[api.LabelAcceleratorMemory] == "24576"
		})
	})
}
