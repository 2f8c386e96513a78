package contract

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/wake"
)

const (
	userData  = "#!/bin/sh\ntrue\n"
	wireGuard = 51830
)

// account is a driver under test, working for a cluster that exists only for that test.
type account struct {
	*testing.T
	cloud.Driver
	ctx    context.Context
	region api.Region
	fleet  *api.Fleet
	// open returns another driver in the same account.
	open func(api.ClusterID) cloud.Driver
	// patience is by default enough for a real cloud to finish a snapshot.
	patience time.Duration
	// ignoresTokens is set for an EC2 that launches again on a repeat, as moto does.
	ignoresTokens bool
}

func newAccount(ctx context.Context, t *testing.T, region api.Region, cluster api.ClusterID, open func(api.ClusterID) cloud.Driver) *account {
	t.Helper()
	fleet := &api.Fleet{Metadata: api.FleetMeta{Name: "contract"}}
	fleet.Spec.Regions = []api.Region{region}
	fleet.Default()
	return &account{T: t, Driver: open(cluster), ctx: ctx, region: region, fleet: fleet, open: open, patience: 20 * time.Minute}
}

func (a *account) regions() []api.Region { return []api.Region{a.region} }

func (a *account) must(err error) {
	a.Helper()
	if err != nil {
		a.Fatal(err)
	}
}

// eventually repeats a step until it works, as the coordinator does.
func (a *account) eventually(what string, step func() error) {
	a.Helper()
	for deadline := time.Now().Add(a.patience); ; {
		err := step()
		if err == nil {
			return
		}
		if time.Now().After(deadline) || !wake.Sleep(a.ctx, 2*time.Second) {
			a.Fatalf("waiting for %s: %v", what, err)
		}
	}
}

func (a *account) offers() []api.Offer {
	a.Helper()
	offers, err := a.Offers(a.ctx, a.region, cloud.NeedsOf(a.fleet))
	a.must(err)
	return offers
}

// cheapest returns the cheapest offer in stock that is wanted.
func (a *account) cheapest(wanted func(api.Offer) bool) api.Offer {
	a.Helper()
	offers := slices.DeleteFunc(a.offers(), func(o api.Offer) bool { return o.SoldOut || !wanted(o) })
	if len(offers) == 0 {
		a.Fatal("no such offer is in stock")
	}
	return slices.MinFunc(offers, func(x, y api.Offer) int { return cmp.Compare(x.HourlyCost, y.HourlyCost) })
}

func plain(o api.Offer) bool {
	return o.CapacityType == api.OnDemand && o.Arch == api.AMD64 && o.Memory >= 1024 && !o.Burstable
}

func (a *account) machineOf(offer api.Offer) *api.Machine {
	id := records.RandomID(12)
	return &api.Machine{Name: api.MachineName("contract-" + id), ID: api.MachineID(id), Fleet: a.fleet.Metadata.Name, Offer: offer, Template: a.fleet.Spec.Template}
}

func (a *account) machine() *api.Machine { return a.machineOf(a.cheapest(plain)) }

func (a *account) try(m *api.Machine) (cloud.Server, error) {
	return a.Create(a.ctx, cloud.Launch{Machine: m, UserData: userData})
}

func (a *account) launch(m *api.Machine) cloud.Server {
	a.Helper()
	server, err := a.try(m)
	a.must(err)
	return server
}

func (a *account) remove(server cloud.Server) {
	a.Helper()
	a.eventually("the delete", func() error { return a.Delete(a.ctx, server) })
}

// awaitListed waits until the list shows exactly the servers.
func (a *account) awaitListed(want ...cloud.Server) {
	a.Helper()
	a.eventually("the list", func() error {
		listed, err := a.List(a.ctx, a.regions())
		if err == nil && !slices.EqualFunc(listed, want, same) {
			return fmt.Errorf("it has %+v, want %+v", listed, want)
		}
		return err
	})
}

func same(x, y cloud.Server) bool {
	return x.ID == y.ID && x.Machine == y.Machine && x.Zone == y.Zone && x.Region == y.Region && x.PublicIP == y.PublicIP
}

func (a *account) awaitOutcome(snapshot cloud.Snapshot) cloud.Snapshot {
	a.Helper()
	a.eventually("the snapshot", func() (err error) {
		if snapshot, err = a.ConfirmSnapshot(a.ctx, snapshot); err == nil && snapshot.State == cloud.SnapshotPending {
			return errors.New("it is pending")
		}
		return err
	})
	return snapshot
}

// cleanUp removes all that the cluster has, even after an interrupt.
func (a *account) cleanUp() {
	a.ctx = context.WithoutCancel(a.ctx)
	a.eventually("the clean-up", func() error {
		servers, serversErr := a.List(a.ctx, a.regions())
		snapshots, snapshotsErr := a.ListSnapshots(a.ctx, a.regions())
		err := errors.Join(serversErr, snapshotsErr)
		for _, server := range servers {
			err = errors.Join(err, a.Delete(a.ctx, server))
		}
		for _, snapshot := range snapshots {
			err = errors.Join(err, a.DeleteSnapshot(a.ctx, snapshot))
		}
		return errors.Join(err, a.Release(a.ctx, a.fleet))
	})
}

func newPublicKey(t *testing.T) api.SSHKey {
	t.Helper()
	public, _, err := ed25519.GenerateKey(nil)
	key, keyErr := ssh.NewPublicKey(public)
	if err := errors.Join(err, keyErr); err != nil {
		t.Fatal(err)
	}
	return api.SSHKey(ssh.MarshalAuthorizedKey(key))
}

func (a *account) wantProblem(err error, field string) {
	a.Helper()
	if problems, ok := errors.AsType[api.Problems](err); !ok || len(problems) == 0 || problems[0].Field != field {
		a.Errorf("got %v, want a problem with %s", err, field)
	}
}
