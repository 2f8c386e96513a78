package enrol

import (
	"cmp"
	"context"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/certs"
)

// maxAddresses bounds what a host with many bridges adds to its record.
const maxAddresses = 32

// application is an enrolment request that has passed the checks that need no records.
type application struct {
	agentapi.EnrolRequest
	subject   string
	enrolment api.Enrolment
}

// Enrol trades a token for a certificate. from is the address that the request came from.
func (d *Desk) Enrol(ctx context.Context, r agentapi.EnrolRequest, from netip.Addr) (agentapi.Enrolled, error) {
	subject, err := d.subjectOf(r.Token)
	if err != nil {
		return agentapi.Enrolled{}, err
	}
	request, err := certs.ParseRequest(r.CSR)
	if err != nil {
		return agentapi.Enrolled{}, api.Invalid("csr", "%v", err)
	}
	if !r.WireGuardKey.WellFormed() {
		return agentapi.Enrolled{}, api.Invalid("wireGuardKey", "not a WireGuard public key")
	}
	if r.Hardware.Arch != api.AMD64 && r.Hardware.Arch != api.ARM64 {
		return agentapi.Enrolled{}, api.Invalid("hardware.arch", "%q is not supported: use an amd64 or arm64 host", r.Hardware.Arch)
	}
	r.Hardware.OS, r.AgentVersion = api.Printable(r.Hardware.OS, 100), api.Printable(r.AgentVersion, 64)
	r.Hardware.GPUs, r.Hardware.Addresses = r.Hardware.GPUs.Sound(), r.Hardware.Addresses[:min(len(r.Hardware.Addresses), maxAddresses)]
	a := application{EnrolRequest: r, subject: subject, enrolment: api.Enrolment{
		At: time.Now(), KeyHash: certs.HashKey(request.RawSubjectPublicKeyInfo), WireGuardKey: r.WireGuardKey,
		Endpoint: endpoint(from, r.Hardware.Addresses, records.ClusterOf(d.Store.State()).Network.WireGuardPort),
		Hardware: r.Hardware, AgentVersion: r.AgentVersion,
	}}
	if token := joinTokens.Get(d.Store.State(), api.JoinTokenID(subject)); token != nil && token.Role == api.Adopted {
		if a.enrolment.Tunnelled, err = d.adoptable(ctx, a.nameUnder(token), r.Hardware.Addresses); err != nil {
			return agentapi.Enrolled{}, err
		}
	}
	var m *api.Machine
	err = d.Store.Update(ctx, func(tx *store.Tx) (err error) {
		m, err = d.admit(tx, a)
		return err
	})
	if err != nil {
		return agentapi.Enrolled{}, err
	}
	certificate, err := d.CA.SignAgent(request, m.Name, time.Now())
	return agentapi.Enrolled{Name: m.Name, ID: m.ID, Certificate: certificate}, err
}

// endpoint is where the others first look for a machine: where its request came from, unless that is the
// coordinator's own host.
func endpoint(from netip.Addr, own []netip.Addr, port uint16) netip.AddrPort {
	if from.IsLoopback() && len(own) > 0 {
		from = own[0]
	}
	return netip.AddrPortFrom(from, port)
}

func (a application) nameUnder(token *api.JoinToken) api.MachineName {
	return cmp.Or(token.Name, a.Name, api.MachineName(strings.ToLower(a.Hostname)))
}

func (d *Desk) admit(tx *store.Tx, a application) (*api.Machine, error) {
	now := a.enrolment.At
	token, m, err := redeemable(tx.State, a.subject, now)
	switch {
	case err != nil:
		return nil, err
	case m == nil:
		return d.admitOwn(tx, a, token)
	case a.Name != "" && a.Name != m.Name:
		return nil, refuse("the join token is for machine %s, not %s", m.Name, a.Name)
	case m.Enrolment.KeyHash == a.enrolment.KeyHash:
		// The same machine, whose first reply was lost.
		return m, nil
	case m.Enrolment.KeyHash != "":
		return nil, refuse("the join token has been used by another host: create a new one with `drover tokens create`")
	case a.Hardware.Arch != m.Arch:
		return nil, refuse("machine %s was bought as %s, and this host is %s", m.Name, m.Arch, a.Hardware.Arch)
	}
	if err := checkKeyUnused(tx.State, a.WireGuardKey); err != nil {
		return nil, err
	}
	records.EditMachine(tx, m, func(m *api.Machine) {
		a.enrolment.Round = m.Enrolment.Round
		m.Enrolment = a.enrolment
		m.Advance(api.Provisioned, now)
	})
	return m, nil
}

// checkKeyUnused stops one machine from taking over another's place in every peer list.
func checkKeyUnused(s *store.State, key api.WireGuardKey) error {
	if slices.ContainsFunc(records.Living(s), func(m *api.Machine) bool { return m.Enrolment.WireGuardKey == key }) {
		return refuse("another machine has this WireGuard key: if this disk is a copy, run `drover-agent uninstall --force` and join again")
	}
	return nil
}

func (d *Desk) admitOwn(tx *store.Tx, a application, token *api.JoinToken) (*api.Machine, error) {
	use := func(m *api.Machine) {
		joinTokens.Edit(tx, token.ID, func(t *api.JoinToken) { t.UsedBy, t.Machine = m.ID, m.Name })
	}
	for _, m := range records.Living(tx.State) {
		// A join that was cut off, or a certificate that ran out, and now a new token: it is still the one machine.
		if m.Enrolment.KeyHash == a.enrolment.KeyHash && m.SelfManaged() {
			use(m)
			return m, nil
		}
	}
	name := a.nameUnder(token)
	old := records.Machines.Get(tx.State, name)
	var problems api.Problems
	problems.CheckNodeName(name)
	switch {
	case a.Name != "" && a.Name != name:
		return nil, refuse("the join token is for machine %s, not %s", name, a.Name)
	case len(problems) > 0:
		return nil, problems
	case token.Role == api.Worker && d.View.Trouble() != nil:
		return nil, api.Errorf(http.StatusServiceUnavailable, "cannot check that the name is free: %v", d.View.Trouble())
	case old != nil && !old.Phase.Gone(), token.Role == api.Worker && d.View.Node(name) != nil:
		return nil, api.Errorf(http.StatusConflict, "the name %s is taken: pass another --name, or delete that machine first", name)
	}
	if err := checkKeyUnused(tx.State, a.WireGuardKey); err != nil {
		return nil, err
	}
	m := &api.Machine{
		Name: name, Role: token.Role, Template: api.Template{Marks: token.Marks}, Enrolment: a.enrolment,
		Provider: api.SelfManaged, Region: token.Region, Zone: token.Zone, CapacityType: api.OnDemand,
		Arch: a.Hardware.Arch, CPU: a.Hardware.CPU, Memory: a.Hardware.Memory,
	}
	if a.Hardware.GPUs.Describe(&m.Offer); token.InstallNVIDIADrivers {
		m.Template.InstallNVIDIADrivers = new(true)
	}
	m.Enter(api.Provisioned, a.enrolment.At)
	if err := records.NewAdmitter(tx).Admit(m); err != nil {
		return nil, err
	}
	use(m)
	return m, nil
}
