package aws

import (
	"context"
	"encoding/base64"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"time"

	"drover.dev/drover/lab/backend"
	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/api"
)

const (
	maxUserData = 16 << 10
	// terminatedListed is how long EC2 remembers an instance that is gone.
	terminatedListed = time.Hour
	rootDevice       = "/dev/sda1"
)

type instance struct {
	emulator.Server
	token, parameters string
	groups            []string
	// state is what it is while its server exists.
	state     string
	reason    string
	goneSince time.Time
}

func (a *API) stateOf(i *instance) string {
	if _, alive := a.Get(i.ID); alive {
		return i.state
	}
	if i.goneSince.IsZero() {
		i.goneSince = time.Now()
	}
	return "terminated"
}

// known returns the instances that EC2's reads show.
func (a *API) known(region api.Region) []*instance {
	lag := a.Faults().ListLag
	return slices.DeleteFunc(slices.Clone(a.instances), func(i *instance) bool {
		return i.Spec.Offer.Region != region || time.Since(i.Created) < lag || !i.goneSince.IsZero() && time.Since(i.goneSince) > terminatedListed
	})
}

func (a *API) rowOf(i *instance) row {
	id, state, offer := idOf("i", i.ID), a.stateOf(i), i.Spec.Offer
	body := text("instanceId", id) + element("instanceState", text("name", state)) + text("instanceType", i.Type) + moment("launchTime", i.Created) +
		element("placement", text("availabilityZone", i.Zone)) + tagSet(i.Tags) + text("rootDeviceName", rootDevice) +
		element("blockDeviceMapping", item(text("deviceName", rootDevice))) + element("cpuOptions", text("coreCount", offer.CPU), text("threadsPerCore", 1))
	if i.Addresses.Private.IsValid() {
		body += text("privateIpAddress", i.Addresses.Private)
	}
	switch state {
	case "running":
		body += text("ipAddress", i.Addresses.Public)
	case "terminated":
		body += element("stateReason", text("code", i.reason), text("message", i.reason))
	}
	if i.CapacityType == api.Spot {
		body += text("instanceLifecycle", "spot")
	}
	return row{fields: map[string]string{"instance-id": id, "instance-state-name": state}, tags: i.Tags, body: element("instancesSet", item(body))}
}

func (a *API) describeInstances(r *request) (xml, *refusal) {
	var rows []row
	for _, i := range a.known(r.region) {
		rows = append(rows, a.rowOf(i))
	}
	return r.describe("reservationSet", rows)
}

// specOf checks a launch as EC2 would, and also returns the snapshot that it boots, if any.
func (a *API) specOf(r *request, zone api.Zone, groups []string) (spec backend.Spec, snapshot int64, problem *refusal) {
	sold := api.OnDemand
	if r.Get("InstanceMarketOptions.MarketType") == "spot" {
		sold = api.Spot
	}
	offer, offered := a.Offer(zone, api.InstanceType(r.Get("InstanceType")), sold)
	userData, err := base64.StdEncoding.DecodeString(r.Get("UserData"))
	disk, _ := strconv.Atoi(r.Get("BlockDeviceMapping.1.Ebs.VolumeSize"))
	image, imageFound := a.image(r.region, r.Get("ImageId"))
	open, groupsFound := a.openings(groups)
	switch {
	case !offered:
		problem = refuse("Unsupported", "the instance type is not supported in the requested Availability Zone")
	case err != nil || len(userData) > maxUserData:
		problem = refuse("InvalidParameterValue", "user data is limited to %d bytes, in base64", maxUserData)
	case !imageFound:
		problem = refuse("InvalidAMIID.NotFound", "the image does not exist")
	case image.arch != offer.Arch:
		problem = refuse("InvalidParameterValue", "the architectures of the instance type and the image do not match")
	case disk < image.diskGiB || r.Get("BlockDeviceMapping.1.DeviceName") != rootDevice:
		problem = refuse("InvalidBlockDeviceMapping", "the root volume is smaller than its snapshot")
	case !groupsFound:
		problem = noGroup
	case r.Has("KeyName") && a.keyPair(r.region, r.Get("KeyName")) == nil:
		problem = refuse("InvalidKeyPair.NotFound", "the key pair does not exist")
	}
	offer = a.Fitted(offer, disk, r.Get("CpuOptions.ThreadsPerCore") == "1" && threadsPerCore(offer) == 2)
	return backend.Spec{Name: r.tags("instance")["Name"], Offer: offer, UserData: string(userData), Firewalled: true, Open: open, Private: true}, image.snapshot, problem
}

func (a *API) runInstances(r *request) (xml, *refusal) {
	subnet, found := a.subnet(r.region, r.Get("NetworkInterface.1.SubnetId"))
	if !found {
		return "", refuse("InvalidSubnetID.NotFound", "the subnet does not exist")
	}
	// A token holds within one zone only.
	for _, i := range a.instances {
		if i.token != "" && i.token == r.Get("ClientToken") && i.Zone == subnet.zone {
			if i.parameters != r.Encode() {
				return "", refuse("IdempotentParameterMismatch", "the token was used with other parameters")
			}
			return a.rowOf(i).body, nil
		}
	}
	groups := r.list("NetworkInterface.1.SecurityGroupId")
	spec, snapshot, problem := a.specOf(r, subnet.zone, groups)
	if problem != nil {
		return "", problem
	}
	fails := a.Strikes(func(f *emulator.Faults) *int { return &f.FailedCreates })
	if fails {
		spec.UserData = ""
	}
	server, err := a.Restore(r.ctx, spec, r.tags("instance"), snapshot)
	if err != nil {
		return "", launchRefusal(err)
	}
	i := &instance{Server: server, token: r.Get("ClientToken"), parameters: r.Encode(), groups: groups, state: "pending", reason: "Server.SpotInstanceTermination"}
	a.instances = append(a.instances, i)
	a.after(a.Faults().CreateTime, func() {
		if fails {
			a.end(r.ctx, i, "Server.InsufficientInstanceCapacity")
		} else if i.state == "pending" {
			i.state = "running"
		}
	})
	if a.Strikes(func(f *emulator.Faults) *int { return &f.LostReplies }) {
		return "", lost
	}
	return a.rowOf(i).body, nil
}

func launchRefusal(err error) *refusal {
	switch {
	case errors.Is(err, emulator.ErrSoldOut):
		return &refusal{http.StatusInternalServerError, "InsufficientInstanceCapacity", "there is not enough capacity in the Availability Zone"}
	case errors.Is(err, emulator.ErrQuota):
		return refuse("VcpuLimitExceeded", "more vCPUs were requested than the account's limit allows")
	case errors.Is(err, emulator.ErrBadImage):
		return refuse("InvalidAMIID.Unavailable", "%v", err)
	}
	return failed(err)
}

// after changes the account later, between calls.
func (a *API) after(delay time.Duration, change func()) {
	time.AfterFunc(delay, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		change()
	})
}

func (a *API) end(ctx context.Context, i *instance, reason string) {
	i.reason = reason
	if err := a.Destroy(ctx, i.ID); err != nil {
		slog.Error("cannot terminate an instance", "name", i.Name, "error", err)
		i.state = "running"
	}
}

func (a *API) terminateInstances(r *request) (xml, *refusal) {
	known := a.known(r.region)
	at := slices.IndexFunc(known, func(i *instance) bool { return idOf("i", i.ID) == r.Get("InstanceId.1") })
	if at < 0 {
		return "", refuse("InvalidInstanceID.NotFound", "the instance does not exist")
	}
	i := known[at]
	if state := a.stateOf(i); state == "pending" || state == "running" {
		i.state = "shutting-down"
		fails := a.Strikes(func(f *emulator.Faults) *int { return &f.FailedDeletes })
		a.after(a.Faults().DeleteTime, func() {
			if fails {
				i.state = "running"
			} else {
				a.end(r.ctx, i, "Client.UserInitiatedShutdown")
			}
		})
	}
	return element("instancesSet", item(text("instanceId", r.Get("InstanceId.1")), element("currentState", text("name", a.stateOf(i))))), nil
}
