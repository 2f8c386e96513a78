package aws

import (
	"context"
	"regexp"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/servicequotas"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/pkg/api"
)

// vcpuQuotas are the codes of the quotas on running vCPUs, each for the types whose names start with certain letters.
var vcpuQuotas = []struct {
	series         []string
	onDemand, spot string
}{
	{[]string{"a", "c", "d", "h", "i", "im", "is", "m", "r", "t", "z"}, "L-1216C47A", "L-34B43A08"},
	{[]string{"g", "gr", "vt"}, "L-DB2E81BA", "L-3819A6DF"},
	{[]string{"p"}, "L-417A185B", "L-7212CCBC"},
	{[]string{"x"}, "L-7295265B", "L-E3A00192"},
}

var series = regexp.MustCompile(`^[a-z]*`)

func quotaCode(instanceType string, spot bool) string {
	for _, quota := range vcpuQuotas {
		if !slices.Contains(quota.series, series.FindString(instanceType)) {
			continue
		}
		if spot {
			return quota.spot
		}
		return quota.onDemand
	}
	return ""
}

// Headroom takes the vCPUs of all the account's instances, ours or not, from the quota that the offer counts against.
func (d *Driver) Headroom(ctx context.Context, offer api.Offer) (cloud.Headroom, error) {
	r, code := d.in(offer.Region), quotaCode(string(offer.InstanceType), offer.CapacityType == api.Spot)
	if code == "" || offer.CPU == 0 {
		return cloud.Headroom{}, nil
	}
	out, err := r.quotas.GetServiceQuota(ctx, &servicequotas.GetServiceQuotaInput{ServiceCode: new("ec2"), QuotaCode: &code})
	if err != nil || out.Quota == nil {
		return cloud.Headroom{}, err
	}
	running, err := r.describe(ctx, filter("instance-state-name", types.InstanceStateNamePending, types.InstanceStateNameRunning))
	if err != nil {
		return cloud.Headroom{}, err
	}
	left := int(aws.ToFloat64(out.Quota.Value))
	for _, i := range running {
		if i.CpuOptions != nil && quotaCode(string(i.InstanceType), i.InstanceLifecycle == types.InstanceLifecycleTypeSpot) == code {
			left -= int(aws.ToInt32(i.CpuOptions.CoreCount) * aws.ToInt32(i.CpuOptions.ThreadsPerCore))
		}
	}
	return cloud.Headroom{Known: true, Servers: max(left, 0) / offer.CPU, Quota: aws.ToString(out.Quota.QuotaName)}, nil
}
