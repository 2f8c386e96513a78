package gcp

import (
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"drover.dev/drover/lab/backend"
	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/api"
)

const maxMetadataValue = 256 << 10

// instance is what GCP knows beyond the server.
type instance struct {
	status, network string
	tags            []string
}

type instanceRequest struct {
	Name, MachineType string
	Labels            map[string]string
	Tags              struct{ Items []string }
	Metadata          struct{ Items []struct{ Key, Value string } }
	Scheduling        struct{ ProvisioningModel, OnHostMaintenance string }
	NetworkInterfaces []struct{ Subnetwork string }
	Disks             []struct {
		InitializeParams struct {
			DiskType, SourceImage, SourceSnapshot string
			DiskSizeGb                            int `json:",string"`
		}
	}
	AdvancedMachineFeatures struct{ ThreadsPerCore int }
}

func instanceLink(s emulator.Server) string {
	return fmt.Sprintf("%s/zones/%s/instances/%s", linkRoot, s.Zone, s.Name)
}

func (a *API) wire(s emulator.Server) object {
	a.mu.Lock()
	defer a.mu.Unlock()
	status, access := "RUNNING", object{"type": "ONE_TO_ONE_NAT"}
	if i := a.instances[s.ID]; i != nil {
		status = i.status
	}
	if status != "STAGING" {
		access["natIP"] = s.Addresses.Public
	}
	zone := linkRoot + "/zones/" + string(s.Zone)
	return object{
		"id": fmt.Sprint(s.ID), "name": s.Name, "selfLink": instanceLink(s), "zone": zone, "status": status, "labels": s.Tags,
		"creationTimestamp": s.Created.Format(time.RFC3339Nano), "disks": []object{{"boot": true, "source": zone + "/disks/" + s.Name}},
		"networkInterfaces": []object{{"networkIP": s.Addresses.Private, "accessConfigs": []object{access}}},
	}
}

func (a *API) server(zone, nameOrID string) (emulator.Server, *refusal) {
	for _, s := range a.Servers() {
		if string(s.Zone) == zone && (s.Name == nameOrID || fmt.Sprint(s.ID) == nameOrID) {
			return s, nil
		}
	}
	return emulator.Server{}, notFound("instances/" + nameOrID)
}

func (a *API) getInstance(r *http.Request) (object, *refusal) {
	server, problem := a.server(r.PathValue("zone"), r.PathValue("name"))
	if problem != nil {
		return nil, problem
	}
	return a.wire(server), nil
}

func (a *API) listInstances(r *http.Request) (object, *refusal) {
	var items []object
	for _, s := range a.Listed() {
		if string(s.Zone) == r.PathValue("zone") && selected(r, s.Tags) {
			items = append(items, a.wire(s))
		}
	}
	return page(r, items)
}

// specOf checks a request as GCP would, and also returns the snapshot that it boots, if any.
func (a *API) specOf(zone api.Zone, in *instanceRequest) (spec backend.Spec, from int64, problem *refusal) {
	if len(in.Disks) != 1 || len(in.NetworkInterfaces) != 1 {
		return spec, 0, invalid("an instance needs a boot disk and a network interface")
	}
	sold, disk := api.OnDemand, in.Disks[0].InitializeParams
	if in.Scheduling.ProvisioningModel == "SPOT" {
		sold = api.Spot
	}
	for _, item := range in.Metadata.Items {
		if item.Key == "user-data" {
			spec.UserData = item.Value
		}
	}
	offer, offered := a.Offer(zone, api.InstanceType(path.Base(in.MachineType)), sold)
	snapshot, noSnapshot := a.snapshot(path.Base(disk.SourceSnapshot))
	switch {
	case !offered:
		problem = invalid("the machine type does not exist in the zone")
	case len(spec.UserData) > maxMetadataValue:
		problem = invalid("a metadata value is too large")
	case disk.SourceSnapshot != "" && noSnapshot != nil:
		problem = noSnapshot
	case disk.SourceSnapshot == "" && strings.HasSuffix(disk.SourceImage, string(api.ARM64)) != (offer.Arch == api.ARM64):
		problem = invalid("the architecture of the boot disk does not suit the machine type")
	case slices.Contains([]string{"n4", "c4", "c4a"}, familyOf(offer)) && path.Base(disk.DiskType) != "hyperdisk-balanced":
		problem = invalid("the machine type cannot use %s disks", path.Base(disk.DiskType))
	case (offer.GPUs > 0 || sold == api.Spot) && in.Scheduling.OnHostMaintenance != "TERMINATE":
		problem = invalid("the instance does not support live migration")
	case in.AdvancedMachineFeatures.ThreadsPerCore != 0 && offer.Arch == api.ARM64:
		problem = invalid("the machine type does not support setting threads per core")
	default:
		problem = checkNaming(in.Name, in.Labels)
	}
	spec.Name, spec.Offer, spec.Firewalled, spec.Private = in.Name, a.Fitted(offer, disk.DiskSizeGb, in.AdvancedMachineFeatures.ThreadsPerCore == 1), true, true
	return spec, snapshot.ID, problem
}

var soldOut = &refusal{http.StatusServiceUnavailable, "ZONE_RESOURCE_POOL_EXHAUSTED_WITH_DETAILS", "the zone does not have enough resources"}

func (a *API) insertInstance(r *http.Request) (object, *refusal) {
	in, problem := decode[instanceRequest](r)
	if problem != nil {
		return nil, problem
	}
	spec, from, problem := a.specOf(api.Zone(r.PathValue("zone")), &in)
	if problem != nil {
		return nil, problem
	}
	if _, free := a.server(r.PathValue("zone"), in.Name); free == nil {
		return nil, exists("instances/" + in.Name)
	}
	fails := a.Strikes(func(f *emulator.Faults) *int { return &f.FailedCreates })
	if fails {
		spec.UserData = ""
	}
	i := &instance{status: "STAGING", network: networkOf(in.NetworkInterfaces[0].Subnetwork), tags: in.Tags.Items}
	a.mu.Lock()
	spec.Open = a.openings(i)
	server, err := a.Restore(r.Context(), spec, in.Labels, from)
	if err == nil {
		a.instances[server.ID] = i
	}
	a.mu.Unlock()
	if err != nil {
		return a.refuseInsert(r, in.Name, err)
	}
	body, _ := a.begin(r, a.Faults().CreateTime, func() *refusal {
		if !fails {
			a.setStatus(server.ID, "STAGING", "RUNNING")
			return nil
		}
		if err := a.Destroy(r.Context(), server.ID); err != nil {
			return failed(err)
		}
		return soldOut
	})
	if a.Strikes(func(f *emulator.Faults) *int { return &f.LostReplies }) {
		return nil, lost
	}
	return body, nil
}

// refuseInsert reports stock and quota only in the operation, as GCP does.
func (a *API) refuseInsert(r *http.Request, name string, err error) (object, *refusal) {
	switch {
	case errors.Is(err, emulator.ErrSoldOut):
		return a.begin(r, 0, func() *refusal { return soldOut })
	case errors.Is(err, emulator.ErrQuota):
		return a.begin(r, 0, func() *refusal { return &refusal{http.StatusForbidden, "QUOTA_EXCEEDED", "quota 'INSTANCES' exceeded"} })
	case errors.Is(err, emulator.ErrNameTaken):
		return nil, exists("instances/" + name)
	case errors.Is(err, emulator.ErrBadImage):
		return nil, invalid("%v", err)
	}
	return nil, failed(err)
}

// setStatus changes an instance's status, if it is from or that is empty.
func (a *API) setStatus(id int64, from, to string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if i := a.instances[id]; i != nil && (from == "" || i.status == from) {
		i.status = to
	}
}

func (a *API) deleteInstance(r *http.Request) (object, *refusal) {
	server, problem := a.server(r.PathValue("zone"), r.PathValue("name"))
	if problem != nil {
		return nil, problem
	}
	a.setStatus(server.ID, "", "STOPPING")
	fails := a.Strikes(func(f *emulator.Faults) *int { return &f.FailedDeletes })
	return a.begin(r, a.Faults().DeleteTime, func() *refusal {
		if fails {
			a.setStatus(server.ID, "STOPPING", "RUNNING")
			return failed(errors.New("the instance could not be deleted"))
		}
		return failed(a.Destroy(r.Context(), server.ID))
	})
}
