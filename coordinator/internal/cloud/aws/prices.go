package aws

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/pricing"
	"github.com/aws/aws-sdk-go-v2/service/pricing/types"

	"drover.dev/drover/pkg/api"
)

// prices is a region's part of the price list, in dollars.
type prices struct {
	// hourly is by instance type, and disk for a GiB and month by volume type.
	hourly, disk      map[string]api.Money
	address, snapshot api.Money
}

type product struct {
	Product struct {
		Attributes map[string]string `json:"attributes"`
	} `json:"product"`
	Terms struct {
		OnDemand map[string]struct {
			PriceDimensions map[string]struct {
				PricePerUnit map[api.Currency]string `json:"pricePerUnit"`
			} `json:"priceDimensions"`
		}
	} `json:"terms"`
}

// price returns the dearest of the product's tiers.
func (p *product) price() (dearest api.Money, err error) {
	for _, term := range p.Terms.OnDemand {
		for _, dimension := range term.PriceDimensions {
			amount, err := api.ParseMoney(dimension.PricePerUnit[api.USD])
			if err != nil {
				return 0, err
			}
			dearest = max(dearest, amount)
		}
	}
	return dearest, nil
}

// pricesBy returns the prices of a region's products that have the attributes, by the value of one more.
func (d *Driver) pricesBy(ctx context.Context, region api.Region, service, attribute string, having map[string]string) (map[string]api.Money, error) {
	in := &pricing.GetProductsInput{ServiceCode: &service, MaxResults: new(int32(100))}
	having["regionCode"] = string(region)
	for field, value := range having {
		in.Filters = append(in.Filters, types.Filter{Type: types.FilterTypeTermMatch, Field: &field, Value: &value})
	}
	documents, err := all(ctx, pricing.NewGetProductsPaginator(d.pricing, in), func(p *pricing.GetProductsOutput) []string { return p.PriceList })
	found := map[string]api.Money{}
	for _, document := range documents {
		var p product
		if err := json.Unmarshal([]byte(document), &p); err != nil {
			return nil, fmt.Errorf("read the price list: %w", err)
		}
		price, err := p.price()
		if err != nil {
			return nil, fmt.Errorf("read the price list: %w", err)
		}
		key := p.Product.Attributes[attribute]
		found[key] = max(found[key], price)
	}
	return found, err
}

// usagePrice finds a usage type, which has a prefix that differs by region.
func (d *Driver) usagePrice(ctx context.Context, region api.Region, service, usage string, having map[string]string) (api.Money, error) {
	usages, err := d.pricesBy(ctx, region, service, "usagetype", having)
	if err != nil {
		return 0, err
	}
	for name, price := range usages {
		if strings.HasSuffix(name, usage) {
			return price, nil
		}
	}
	return 0, fmt.Errorf("the price list of %s has no %s", region, usage)
}

func (d *Driver) readPrices(ctx context.Context, region api.Region) (p prices, err error) {
	if p.hourly, err = d.pricesBy(ctx, region, "AmazonEC2", "instanceType", map[string]string{
		"operatingSystem": "Linux", "tenancy": "Shared", "preInstalledSw": "NA", "capacitystatus": "Used", "marketoption": "OnDemand",
	}); err != nil {
		return p, err
	}
	if p.disk, err = d.pricesBy(ctx, region, "AmazonEC2", "volumeApiName", map[string]string{"productFamily": "Storage"}); err != nil {
		return p, err
	}
	if p.snapshot, err = d.usagePrice(ctx, region, "AmazonEC2", "EBS:SnapshotUsage", map[string]string{"productFamily": "Storage Snapshot"}); err != nil {
		return p, err
	}
	p.address, err = d.usagePrice(ctx, region, "AmazonVPC", "PublicIPv4:InUseAddress", map[string]string{})
	return p, err
}

// spotPrices returns the prices now in force.
func (r *region) spotPrices(ctx context.Context) (map[placed]api.Money, error) {
	return r.spot.Get(struct{}{}, func() (map[placed]api.Money, error) {
		pages := ec2.NewDescribeSpotPriceHistoryPaginator(r.ec2, &ec2.DescribeSpotPriceHistoryInput{
			StartTime: new(time.Now()), ProductDescriptions: []string{"Linux/UNIX"}, MaxResults: new(int32(1000)),
		})
		history, err := all(ctx, pages, func(p *ec2.DescribeSpotPriceHistoryOutput) []ec2types.SpotPrice { return p.SpotPriceHistory })
		latest, found := map[placed]time.Time{}, map[placed]api.Money{}
		for _, entry := range history {
			key, at := placed{entry.InstanceType, api.Zone(aws.ToString(entry.AvailabilityZone))}, aws.ToTime(entry.Timestamp)
			if price, err := api.ParseMoney(aws.ToString(entry.SpotPrice)); err == nil && !at.Before(latest[key]) {
				latest[key], found[key] = at, price
			}
		}
		return found, err
	})
}
