package aws

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
)

// catalogLife is long because types and on-demand prices seldom change, and take some forty calls to read.
const catalogLife = 6 * time.Hour

// diskTypes are those that can boot and need no setting for their speed. The first is the default.
var diskTypes = []string{"gp3", "gp2", "standard"}

var architectures = map[api.Arch]types.ArchitectureType{api.AMD64: types.ArchitectureTypeX8664, api.ARM64: types.ArchitectureTypeArm64}

// placed is an instance type in a zone.
type placed struct {
	name types.InstanceType
	zone api.Zone
}

type catalog struct {
	prices
	types []types.InstanceTypeInfo
	sold  map[placed]bool
}

func (d *Driver) readCatalog(ctx context.Context, r *region) (catalog, error) {
	return r.catalog.Get(struct{}{}, func() (c catalog, err error) {
		if c.prices, err = d.readPrices(ctx, r.name); err != nil {
			return c, err
		}
		if c.types, err = r.describeTypes(ctx, &ec2.DescribeInstanceTypesInput{MaxResults: new(int32(100))}); err != nil {
			return c, err
		}
		slices.SortFunc(c.types, func(a, b types.InstanceTypeInfo) int { return cmp.Compare(a.InstanceType, b.InstanceType) })
		pages := ec2.NewDescribeInstanceTypeOfferingsPaginator(r.ec2, &ec2.DescribeInstanceTypeOfferingsInput{
			LocationType: types.LocationTypeAvailabilityZone, MaxResults: new(int32(1000)),
		})
		offerings, err := all(ctx, pages, func(p *ec2.DescribeInstanceTypeOfferingsOutput) []types.InstanceTypeOffering {
			return p.InstanceTypeOfferings
		})
		c.sold = map[placed]bool{}
		for _, o := range offerings {
			c.sold[placed{o.InstanceType, api.Zone(aws.ToString(o.Location))}] = true
		}
		return c, err
	})
}

func (r *region) describeTypes(ctx context.Context, in *ec2.DescribeInstanceTypesInput) ([]types.InstanceTypeInfo, error) {
	return all(ctx, ec2.NewDescribeInstanceTypesPaginator(r.ec2, in), func(p *ec2.DescribeInstanceTypesOutput) []types.InstanceTypeInfo { return p.InstanceTypes })
}

// Offers lists the types in the zones that have a subnet, with boot disk and public address in the price.
func (d *Driver) Offers(ctx context.Context, name api.Region, needs cloud.Needs) ([]api.Offer, error) {
	diskType := cmp.Or(needs.DiskType, diskTypes[0])
	if !slices.Contains(diskTypes, diskType) {
		return nil, api.Invalid("spec.template.diskType", "%q is not a boot disk that Drover can price on AWS: use one of %s", diskType, strings.Join(diskTypes, ", "))
	}
	r := d.in(name)
	zones, err := r.zones(ctx, needs.Subnets)
	if err != nil {
		return nil, err
	}
	c, err := d.readCatalog(ctx, r)
	if err != nil {
		return nil, err
	}
	spot, err := r.spotPrices(ctx)
	if err != nil {
		return nil, err
	}
	var offers []api.Offer
	for i := range c.types {
		t := &c.types[i]
		offer, usable := offerOf(t, needs.SingleThreaded)
		offer.Region, offer.HourlyCost = name, c.address
		offer = needs.WithDisk(offer, c.disk[diskType])
		for _, zone := range zones {
			sell := func(as api.CapacityType, price api.Money) {
				if usable && price > 0 && c.sold[placed{t.InstanceType, zone}] && slices.Contains(t.SupportedUsageClasses, types.UsageClassType(as)) {
					o := offer
					o.Zone, o.CapacityType, o.HourlyCost = zone, as, o.HourlyCost+price
					offers = append(offers, o)
				}
			}
			sell(api.OnDemand, c.hourly[string(t.InstanceType)])
			sell(api.Spot, spot[placed{t.InstanceType, zone}])
		}
	}
	return offers, nil
}

// offerOf leaves out Macs, and types whose price pays for an accelerator that pods cannot ask for as an NVIDIA GPU.
func offerOf(t *types.InstanceTypeInfo, singleThreaded bool) (o api.Offer, usable bool) {
	if t.VCpuInfo == nil || t.MemoryInfo == nil || t.ProcessorInfo == nil ||
		t.FpgaInfo != nil || t.NeuronInfo != nil || t.InferenceAcceleratorInfo != nil || t.MediaAcceleratorInfo != nil {
		return o, false
	}
	o = api.Offer{
		Provider: api.AWS, InstanceType: api.InstanceType(t.InstanceType), Currency: api.USD,
		CPU: int(aws.ToInt32(t.VCpuInfo.DefaultVCpus)), Memory: api.MiB(aws.ToInt64(t.MemoryInfo.SizeInMiB)),
		Burstable: aws.ToBool(t.BurstablePerformanceSupported), BareMetal: aws.ToBool(t.BareMetal), MaxVolumes: volumeSlots(t.EbsInfo),
	}
	o.Family, _, _ = strings.Cut(string(t.InstanceType), ".")
	for ours, theirs := range architectures {
		if slices.Contains(t.ProcessorInfo.SupportedArchitectures, theirs) {
			o.Arch = ours
		}
	}
	if singleThreaded && aws.ToInt32(t.VCpuInfo.DefaultThreadsPerCore) > 1 {
		if o.CPU = int(aws.ToInt32(t.VCpuInfo.DefaultCores)); !slices.Contains(t.VCpuInfo.ValidThreadsPerCore, 1) {
			return o, false
		}
	}
	if t.GpuInfo != nil && len(t.GpuInfo.Gpus) > 0 {
		gpu := t.GpuInfo.Gpus[0]
		o.GPUs, o.GPUModel = int(aws.ToInt32(gpu.Count)), strings.ReplaceAll(strings.ToLower(aws.ToString(gpu.Name)), " ", "-")
		if gpu.MemoryInfo != nil {
			o.GPUMemory = api.MiB(aws.ToInt32(gpu.MemoryInfo.SizeInMiB))
		}
		if aws.ToString(gpu.Manufacturer) != "NVIDIA" || o.GPUs == 0 {
			return o, false
		}
	}
	return o, o.Arch != ""
}

// volumeSlots is what the boot disk leaves, and on older types the network card too.
func volumeSlots(ebs *types.EbsInfo) int {
	if ebs == nil {
		return 0
	}
	taken := 1
	if ebs.AttachmentLimitType == types.AttachmentLimitTypeShared {
		taken++
	}
	return max(int(aws.ToInt32(ebs.MaximumEbsAttachments))-taken, 0)
}

// SnapshotPrice returns the price of the standard tier.
func (d *Driver) SnapshotPrice(ctx context.Context, name api.Region) (cloud.Price, error) {
	c, err := d.readCatalog(ctx, d.in(name))
	return cloud.Price{Amount: c.snapshot, Currency: api.USD}, err
}
