package gcp

import (
	"context"
	"fmt"
	"strings"

	"google.golang.org/api/compute/v1"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
)

// longestNotice is in seconds. Without it, a spot instance is told to shut down at the moment of its notice.
const longestNotice = 120

func (d *Driver) instanceFor(ctx context.Context, launch cloud.Launch) (*compute.Instance, error) {
	m, t := launch.Machine, &launch.Machine.Template
	disk, err := d.bootDisk(ctx, launch)
	if err != nil {
		return nil, err
	}
	subnet, err := d.subnetIn(ctx, m.Region, t.Subnets)
	if err != nil {
		return nil, err
	}
	if err := d.guard(ctx, subnet.Network, m.Fleet); err != nil {
		return nil, err
	}
	instance := &compute.Instance{
		Name: string(m.Name), MachineType: fmt.Sprintf("zones/%s/machineTypes/%s", m.Zone, m.InstanceType), Labels: labelsOf(d.cfg.ServerTags(m)),
		Disks:      []*compute.AttachedDisk{{Boot: true, AutoDelete: true, InitializeParams: disk}},
		Tags:       &compute.Tags{Items: append([]string{d.networkTag(m.Fleet)}, t.SecurityGroups...)},
		Metadata:   &compute.Metadata{Items: []*compute.MetadataItems{{Key: "user-data", Value: &launch.UserData}}},
		Scheduling: scheduling(&m.Offer),
		NetworkInterfaces: []*compute.NetworkInterface{{
			Subnetwork: subnet.SelfLink, AccessConfigs: []*compute.AccessConfig{{Name: "public", Type: "ONE_TO_ONE_NAT"}},
		}},
	}
	if len(t.SSHKeys) > 0 {
		var lines []string
		for _, key := range t.SSHKeys {
			if key.Public() == nil {
				return nil, cloud.Invalid(onlyPublicKeys)
			}
			lines = append(lines, "ubuntu:"+key.Line())
		}
		instance.Metadata.Items = append(instance.Metadata.Items, &compute.MetadataItems{Key: "ssh-keys", Value: new(strings.Join(lines, "\n"))})
	}
	if t.ServiceAccount != "" {
		// The account's roles are what limits it.
		instance.ServiceAccounts = []*compute.ServiceAccount{{Email: t.ServiceAccount, Scopes: []string{compute.CloudPlatformScope}}}
	}
	if t.SingleThreaded() && multithreaded(&m.Offer) {
		instance.AdvancedMachineFeatures = &compute.AdvancedMachineFeatures{ThreadsPerCore: 1}
	}
	return instance, nil
}

func (d *Driver) bootDisk(ctx context.Context, launch cloud.Launch) (*compute.AttachedDiskInitializeParams, error) {
	m := launch.Machine
	kind, _ := diskFor(string(m.InstanceType), m.Template.DiskType)
	disk := &compute.AttachedDiskInitializeParams{
		DiskType: fmt.Sprintf("zones/%s/diskTypes/%s", m.Zone, kind), DiskSizeGb: int64(cloud.DiskOf(m)), Labels: labelsOf(d.cfg.ServerTags(m)),
	}
	if kind == hyperdisk {
		// What its price includes. Left alone, it gets more and costs more.
		disk.ProvisionedIops, disk.ProvisionedThroughput = 3000, 140
	}
	if launch.Snapshot != "" {
		disk.SourceSnapshot = "global/snapshots/" + string(launch.Snapshot)
		return disk, nil
	}
	image, err := d.image(ctx, m.Template.Image, m.Arch)
	if err != nil {
		return nil, err
	}
	disk.SourceImage = image.SelfLink
	return disk, nil
}

func scheduling(o *api.Offer) *compute.Scheduling {
	switch {
	case o.CapacityType == api.Spot:
		return &compute.Scheduling{
			ProvisioningModel: "SPOT", InstanceTerminationAction: "DELETE", PreemptionNoticeDuration: &compute.Duration{Seconds: longestNotice},
			OnHostMaintenance: "TERMINATE", AutomaticRestart: new(false),
		}
	case o.GPUs > 0 || o.BareMetal || o.Family == "t2a" || strings.HasPrefix(o.Family, "h"):
		// These cannot be moved while they run.
		return &compute.Scheduling{OnHostMaintenance: "TERMINATE"}
	}
	return nil
}
