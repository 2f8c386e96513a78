package backup_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"drover.dev/drover/coordinator/internal/backup"
	"drover.dev/drover/coordinator/internal/orphans"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/rig"
	"drover.dev/drover/coordinator/internal/seal"
	"drover.dev/drover/lab/emulator/hetzner"
	"drover.dev/drover/pkg/api"
)

func send(r *rig.Rig, method, path string, body []byte) *httptest.ResponseRecorder {
	r.Helper()
	request := httptest.NewRequestWithContext(r.Context(), method, path, bytes.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+r.Token)
	reply, err := r.Serve(request)
	r.Must(err)
	return reply
}

func take(r *rig.Rig) []byte { return send(r, http.MethodGet, "/v1/backup", nil).Body.Bytes() }

func strays(r *rig.Rig) []api.Stray {
	return r.MustCall[[]api.Stray](http.MethodGet, "/v1/strays", nil)
}

func adopt(r *rig.Rig, list ...api.Stray) error {
	var adoption api.Adoption
	for _, stray := range list {
		adoption.IDs = append(adoption.IDs, stray.ID)
	}
	_, err := r.Call[[]api.Stray](http.MethodPost, "/v1/strays/adopt", adoption)
	return err
}

func TestMachinesMadeSinceTheBackupAreAdoptedNotDeleted(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(rig.OnlySmall, rig.QuickScaleDown)
		r.Deploy("web", 1, "1500m")
		r.AwaitRunning(1)
		file := take(r)
		r.Scale("web", 3)
		r.AwaitRunning(3)
		before := r.Machines()
		// This one never boots, so nothing but the cloud tells of it.
		r.Scale("web", 4)
		r.Until(time.Minute, "the fourth server", func() bool { return len(r.Cloud.Servers()) == 4 })
		r.Must(r.Agents.PowerOff(r.Context(), r.Cloud.Servers()[3].Name))
		r.Scale("web", 3)

		r.Restore(file)
		r.Pass(3 * orphans.Grace)
		found := strays(r)
		if len(r.Cloud.Servers()) != 4 || len(found) != 3 || found[0].Obstacle != "its agent has not called" || found[1].Obstacle+found[2].Obstacle != "" {
			r.Fatalf("want one silent stray and two to adopt, got %+v\n%s", found, r.Summary())
		}
		if err := adopt(r, found...); api.StatusOf(err) != http.StatusConflict || len(r.Machines()) != 1 {
			r.Fatalf("adopting the silent one too: %v", err)
		}
		r.Must(adopt(r, found[1:]...))
		r.MustCall[api.Stray](http.MethodDelete, "/v1/strays/"+string(found[0].ID), nil)
		r.Pass(time.Minute)
		for _, was := range before {
			m := r.MustCall[api.Machine](http.MethodGet, "/v1/machines/"+string(was.Name), nil)
			if m.Phase != api.Ready || !m.Live.AgentConnected || m.ID != was.ID || m.Server.ID != was.Server.ID || m.OverlayIP != was.OverlayIP ||
				m.PodCIDR != was.PodCIDR || m.HourlyCost != was.HourlyCost || m.Enrolment.WireGuardKey != was.Enrolment.WireGuardKey {
				r.Errorf("machine is %+v\nwant %+v", m, was)
			}
		}
		if len(strays(r)) != 0 || len(r.Cloud.Servers()) != 3 || len(r.Cluster.Evictions()) != 0 {
			r.Fatalf("want three machines and no pod disturbed:\n%s", r.Summary())
		}
		r.MustCall[api.Fleet](http.MethodDelete, "/v1/fleets/pool", nil)
		r.Until(10*time.Minute, "the adopted machines to go like any other", func() bool { return len(r.Cloud.Servers()) == 0 })
	})
}

func TestAMachineSuspendedSinceTheBackupKeepsItsDisk(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet()
		r.Deploy("web", 1, "1")
		r.AwaitRunning(1)
		file, path := take(r), "/v1/machines/"+string(r.Machines()[0].Name)
		r.Scale("web", 0)
		r.MustCall[api.Machine](http.MethodPost, path+"/suspend", nil)
		r.Until(10*time.Minute, "the suspension", func() bool { return len(r.Machines(api.Suspended)) == 1 })
		r.Restore(file)
		if r.Pass(30 * time.Minute); len(r.Machines(api.Suspended)) != 1 || len(r.Cloud.Snapshots()) != 1 || len(r.Cloud.Servers()) != 0 {
			r.Fatalf("want it suspended, with its snapshot:\n%s", r.Summary())
		}
		r.MustCall[api.Machine](http.MethodPost, path+"/resume", nil)
		r.Until(10*time.Minute, "it to be Ready", func() bool { return len(r.Machines(api.Ready)) == 1 })
	})
}

func TestAStrayKeepsItsAddressAndWaitsForItsFleet(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		file := take(r)
		r.ApplyFleet()
		r.Deploy("web", 1, "1")
		r.AwaitRunning(1)
		r.Restore(file)
		r.Pass(time.Minute)
		if err := adopt(r, strays(r)...); err == nil || !strings.Contains(err.Error(), "apply Fleet pool first") {
			r.Fatalf("adopting without the Fleet: %v", err)
		}
		invitation := r.MustCall[api.Invitation](http.MethodPost, "/v1/tokens", api.JoinTokenSpec{Name: "own"})
		_, err := r.Enrol(rig.NewEnrolRequest(invitation.Token))
		r.Must(err)
		r.ApplyFleet()
		r.Must(adopt(r, strays(r)...))
		if machines := r.Machines(); len(machines) != 2 || machines[0].OverlayIP == machines[1].OverlayIP {
			r.Errorf("want two machines with an address each:\n%s", r.Summary())
		}
	})
}

func TestARunningClusterGetsItsFleetsBackAndLosesNothingNewer(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet(func(spec *api.FleetSpec) { spec.Description = "then" })
		revoked := r.MustCall[api.IssuedToken](http.MethodPost, "/v1/access-tokens", api.AccessTokenSpec{Name: "ann"})
		file := take(r)
		r.ApplyFleet(func(spec *api.FleetSpec) { spec.Description = "now" })
		r.MustCall[api.AccessToken](http.MethodDelete, "/v1/access-tokens/ann", nil)
		r.Deploy("web", 1, "1")
		r.AwaitRunning(1)
		for _, step := range [][2]string{{"/v1/restore?dryRun=true", "now"}, {"/v1/restore", "then"}} {
			var done api.Restored
			r.Must(json.Unmarshal(send(r, http.MethodPost, step[0], file).Body.Bytes(), &done))
			got := records.Fleets.Get(r.Store.State(), rig.FleetName).Spec.Description
			if got != step[1] || !slices.Equal(done.Changed, []string{"fleets/pool"}) || len(done.NewerMachines) != 1 {
				r.Errorf("%s leaves the Fleet as of %s, and says %+v", step[0], got, done)
			}
		}
		if r.Pass(3 * orphans.Grace); r.Running() != 1 || r.Cloud.Stats().Created != 1 || len(r.Machines(api.Ready)) != 1 {
			r.Errorf("the newer machine was disturbed:\n%s", r.Summary())
		}
		if _, err := r.As[api.Status](r.Context(), rig.Caller{Token: revoked.Token}, http.MethodGet, "/v1/status", nil); err == nil {
			r.Error("a revoked token came back")
		}
	})
}

func TestABadFileIsRefusedWithItsCause(t *testing.T) {
	rig.Run(t, func(r *rig.Rig) {
		file := take(r)
		other, err := seal.NewKey(seal.Generate())
		r.Must(err)
		foreign, err := backup.Write(r.Store.State(), other, time.Now())
		r.Must(err)
		for name, tc := range map[string]struct {
			file []byte
			want string
		}{
			"cut short":        {file[:len(file)-1], "cut short"},
			"another's":        {foreign, "another cluster's"},
			"its date changed": {bytes.Replace(file, []byte("2000-"), []byte("2001-"), 1), "damaged"},
			"newer":            {bytes.Replace(file, []byte(`"format":1`), []byte(`"format":2`), 1), "upgrade drover-coordinator"},
			"something else":   {[]byte("apiVersion: v1\n"), "not a backup"},
		} {
			if reply := send(r, http.MethodPost, "/v1/restore", tc.file); reply.Code != http.StatusUnprocessableEntity || !strings.Contains(reply.Body.String(), tc.want) {
				r.Errorf("%s: %d %s", name, reply.Code, reply.Body)
			}
		}
	})
}

func TestNoSecretIsInTheRecordsABackupALogLineOrAReply(t *testing.T) {
	log := rig.CaptureLog(t)
	rig.Run(t, func(r *rig.Rig) {
		r.ApplyFleet()
		r.Deploy("web", 1, "1")
		r.AwaitRunning(1)
		wrong := api.AccountRequest{Provider: api.Hetzner, Endpoint: "https://hetzner.invalid/v1", Credentials: api.Credentials{Token: strings.Repeat("w", 64)}}
		_, refusal := r.Call[api.Account](http.MethodPut, "/v1/accounts/wrong", wrong)
		var stored, replies bytes.Buffer
		r.Must(r.Store.State().Encode(&stored))
		var document struct {
			Paths map[string]map[string]json.RawMessage
		}
		r.Must(json.Unmarshal(send(r, http.MethodGet, "/openapi.json", nil).Body.Bytes(), &document))
		for path, operations := range document.Paths {
			for _, name := range []string{"hetzner", "pool", string(r.Machines()[0].Name)} {
				if operations["get"] != nil && path != "/v1/changes" {
					replies.Write(send(r, http.MethodGet, strings.ReplaceAll(path, "{name}", name), nil).Body.Bytes())
				}
			}
		}
		places := map[string]string{"the records": stored.String(), "a backup": string(take(r)), "the log": log(), "a reply": replies.String() + refusal.Error()}
		for place, text := range places {
			if len(text) < 200 {
				r.Fatalf("%s is nearly empty: %q", place, text)
			}
			for _, secret := range []string{hetzner.Token, wrong.Credentials.Token, r.Token, rig.TokenIn(r.Cloud.Servers()[0].Spec.UserData), strings.TrimSpace(string(r.Key.Text()))} {
				if reveals(text, secret) {
					r.Errorf("%s holds the secret %.8s", place, secret)
				}
			}
		}
	})
}

// reveals also looks for the secret inside base64, as JSON writes bytes, at each of the three alignments.
func reveals(text, secret string) bool {
	return strings.Contains(text, secret) || slices.ContainsFunc([]int{0, 1, 2}, func(skip int) bool {
		whole := secret[skip:]
		return strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(whole[:len(whole)/3*3])))
	})
}

func FuzzRead(f *testing.F) {
	key, err := seal.NewKey(make([]byte, seal.KeySize))
	if err != nil {
		f.Fatal(err)
	}
	f.Add([]byte(`{"kind":"drover-backup","format":1}` + "\nsealed"))
	f.Add([]byte(`{"kind":"drover-backup","format":7}`))
	f.Fuzz(func(t *testing.T, file []byte) {
		if b, err := backup.Read(file, key); err == nil || b.State != nil {
			t.Errorf("a file that nobody sealed gives %+v, %v", b.Header, err)
		}
	})
}
