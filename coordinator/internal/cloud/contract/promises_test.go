package contract

import (
	"errors"
	"fmt"
	"slices"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
)

// promises hold in any account, real or emulated.
var promises = []struct {
	name  string
	check func(*account)
}{
	{"the catalog describes and prices what the region sells", catalog},
	{"a Fleet with only a region is accepted, and one that names what is not there is refused", checks},
	{"a server is made once, listed for its own cluster only, and deleted", serverLife},
	{"a snapshot outlives its server and boots another", snapshotLife},
}

func catalog(a *account) {
	regions, err := a.Regions(a.ctx)
	if a.must(err); !slices.Contains(regions, a.region) {
		a.Fatalf("the regions %v lack %s", regions, a.region)
	}
	seen := map[api.OfferKey]bool{}
	for _, o := range a.offers() {
		if seen[o.OfferKey] || o.Region != a.region || o.Zone == "" || o.Family == "" || o.Arch == "" || o.CPU < 1 || o.Memory < 1 ||
			o.DiskGiB < 1 || o.HourlyCost <= 0 || o.Currency == "" || (o.GPUs > 0) != (o.GPUModel != "") {
			a.Errorf("this offer is incomplete or listed twice: %+v", o)
		}
		seen[o.OfferKey] = true
	}
	offer := a.cheapest(plain)
	a.Logf("%d offers; buying %s in %s at %s %s an hour", len(seen), offer.InstanceType, offer.Zone, offer.HourlyCost, offer.Currency)
	if price, err := a.SnapshotPrice(a.ctx, a.region); err != nil || price.Amount <= 0 || price.Currency != offer.Currency {
		a.Errorf("a snapshot costs %+v: %v", price, err)
	}
	if room, err := a.Headroom(a.ctx, offer); err != nil || room.Known && room.Quota == "" {
		a.Errorf("the headroom is %+v: %v", room, err)
	}
}

func checks(a *account) {
	a.must(a.Check(a.ctx, a.fleet))
	for field, template := range map[string]api.ServerTemplate{
		"image":      {Image: "no-such-image"},
		"sshKeys[0]": {SSHKeys: []api.SSHKey{"no-such-key"}},
		"diskType":   {DiskType: "no-such-disk"},
	} {
		fleet := *a.fleet
		fleet.Spec.Template.ServerTemplate = template
		a.wantProblem(a.Check(a.ctx, &fleet), "spec.template."+field)
	}
}

func serverLife(a *account) {
	a.fleet.Spec.Template.SSHKeys = []api.SSHKey{newPublicKey(a.T)}
	m := a.machine()
	server := a.launch(m)
	if server.ID == "" || server.Machine != m.ID || server.Zone != m.Zone || server.Region != m.Region || !server.PublicIP.IsValid() || server.CreatedAt.IsZero() {
		a.Errorf("the server %+v is not that of %s in %s", server, m.ID, m.Zone)
	}
	if !a.ignoresTokens {
		if again := a.launch(m); !same(again, server) {
			a.Errorf("a repeat gave %+v, want %+v", again, server)
		}
	}
	a.awaitListed(server)
	if foreign, err := a.open("another").List(a.ctx, a.regions()); err != nil || len(foreign) > 0 {
		a.Errorf("another cluster sees %+v: %v", foreign, err)
	}
	// The range is set aside for documentation, so nobody is let in.
	port := api.Port{Port: 30000, EndPort: 30010, From: []string{"192.0.2.0/24"}}
	for _, ports := range [][]api.Port{{port}, {port, port}, nil} {
		a.must(a.OpenPorts(a.ctx, m, ports))
	}
	a.remove(server)
	a.awaitListed()
	a.must(a.Delete(a.ctx, server))
}

func snapshotLife(a *account) {
	m := a.machine()
	first := a.launch(m)
	snapshot, err := a.TakeSnapshot(a.ctx, first, "one")
	a.must(err)
	if snapshot = a.awaitOutcome(snapshot); snapshot.State != cloud.SnapshotReady || snapshot.SizeGiB <= 0 {
		a.Fatalf("the snapshot ended as %+v", snapshot)
	}
	if again, err := a.TakeSnapshot(a.ctx, first, "one"); err != nil || again.ID != snapshot.ID {
		a.Errorf("a repeat gave %+v, want %s: %v", again, snapshot.ID, err)
	}
	a.remove(first)
	listed, err := a.ListSnapshots(a.ctx, a.regions())
	if err != nil || len(listed) != 1 || listed[0].ID != snapshot.ID || listed[0].Machine != m.ID || listed[0].Key != "one" {
		a.Errorf("the list has %+v: %v", listed, err)
	}
	if foreign, err := a.open("another").ListSnapshots(a.ctx, a.regions()); err != nil || len(foreign) > 0 {
		a.Errorf("another cluster sees %+v: %v", foreign, err)
	}
	second, err := a.Create(a.ctx, cloud.Launch{Machine: m, UserData: userData + "# resumed\n", Snapshot: snapshot.ID, Serial: 1})
	if a.must(err); second.ID == first.ID {
		a.Errorf("the restored server has the ID of the deleted one, %s", first.ID)
	}
	// A late repeat of the first server's delete must miss the second.
	a.must(a.Delete(a.ctx, first))
	a.awaitListed(second)
	a.remove(second)
	a.must(errors.Join(a.DeleteSnapshot(a.ctx, cloud.SnapshotOf(m, snapshot.Snapshot)), a.DeleteSnapshot(a.ctx, snapshot)))
	// Only a new one is given time to show up.
	snapshot.CreatedAt = snapshot.CreatedAt.Add(-cloud.ReadLag)
	a.eventually("the snapshot to go", func() error {
		if gone, err := a.ConfirmSnapshot(a.ctx, snapshot); err != nil || gone.State != cloud.SnapshotFailed {
			return errors.Join(err, fmt.Errorf("it is %s", gone.State))
		}
		return nil
	})
}
