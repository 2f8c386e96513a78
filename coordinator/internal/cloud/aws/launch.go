package aws

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
)

func (r *region) forget() {
	r.subnets.Clear()
	r.images.Clear()
	r.groups.Clear()
	r.keyPairs.Clear()
}

func (r *region) launchInput(ctx context.Context, launch cloud.Launch) (*ec2.RunInstancesInput, error) {
	m, t := launch.Machine, &launch.Machine.Template
	image, err := r.image(ctx, cmp.Or(string(launch.Snapshot), t.Image), m.Arch)
	if err != nil {
		return nil, err
	}
	card, err := r.networkCard(ctx, m)
	if err != nil {
		return nil, err
	}
	tags := r.cfg.ServerTags(m)
	tags["Name"] = string(m.Name)
	in := &ec2.RunInstancesInput{
		ClientToken: new(fmt.Sprintf("drover-%s-%d", m.ID, launch.Serial)), MinCount: new(int32(1)), MaxCount: new(int32(1)),
		ImageId: image.ImageId, InstanceType: types.InstanceType(m.InstanceType), NetworkInterfaces: []types.InstanceNetworkInterfaceSpecification{card},
		UserData:          new(base64.StdEncoding.EncodeToString([]byte(launch.UserData))),
		TagSpecifications: tagging(tags, types.ResourceTypeInstance, types.ResourceTypeVolume, types.ResourceTypeNetworkInterface),
		BlockDeviceMappings: []types.BlockDeviceMapping{{DeviceName: image.RootDeviceName, Ebs: &types.EbsBlockDevice{
			VolumeType: types.VolumeType(cmp.Or(t.DiskType, diskTypes[0])), VolumeSize: new(int32(cloud.DiskOf(m))), //nolint:gosec // validated
			Encrypted: new(true), DeleteOnTermination: new(true),
		}}},
		// An answer that may take one hop does not reach a pod, unless that is on the host's network.
		MetadataOptions: &types.InstanceMetadataOptionsRequest{
			HttpEndpoint: types.InstanceMetadataEndpointStateEnabled, HttpTokens: types.HttpTokensStateRequired, HttpPutResponseHopLimit: new(int32(1)),
		},
	}
	if t.MetadataAccess == api.MetadataForPods {
		in.MetadataOptions.HttpPutResponseHopLimit = new(int32(2))
	}
	if m.CapacityType == api.Spot {
		in.InstanceMarketOptions = &types.InstanceMarketOptionsRequest{MarketType: types.MarketTypeSpot, SpotOptions: &types.SpotMarketOptions{
			SpotInstanceType: types.SpotInstanceTypeOneTime, InstanceInterruptionBehavior: types.InstanceInterruptionBehaviorTerminate,
		}}
	}
	if strings.HasPrefix(t.InstanceProfile, "arn:") {
		in.IamInstanceProfile = &types.IamInstanceProfileSpecification{Arn: &t.InstanceProfile}
	} else if t.InstanceProfile != "" {
		in.IamInstanceProfile = &types.IamInstanceProfileSpecification{Name: &t.InstanceProfile}
	}
	if len(t.SSHKeys) > 0 {
		name, err := r.keyPair(ctx, m.Fleet, t.SSHKeys[0])
		if in.KeyName = &name; err != nil {
			return nil, err
		}
	}
	if t.SingleThreaded() {
		in.CpuOptions, err = r.oneThread(ctx, m.InstanceType)
	}
	return in, err
}

// oneThread returns nil for a type that has one thread on each core anyway.
func (r *region) oneThread(ctx context.Context, name api.InstanceType) (*types.CpuOptionsRequest, error) {
	return r.threads.Get(name, func() (*types.CpuOptionsRequest, error) {
		found, err := r.describeTypes(ctx, &ec2.DescribeInstanceTypesInput{InstanceTypes: []types.InstanceType{types.InstanceType(name)}})
		if len(found) == 0 || found[0].VCpuInfo == nil || aws.ToInt32(found[0].VCpuInfo.DefaultThreadsPerCore) <= 1 {
			return nil, err
		}
		return &types.CpuOptionsRequest{CoreCount: found[0].VCpuInfo.DefaultCores, ThreadsPerCore: new(int32(1))}, nil
	})
}
