package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"drover.dev/drover/pkg/api"
)

// defaultDiskGiB holds the system and a fair number of images, for about three dollars a month.
const defaultDiskGiB = 40

// Needs is the part of a Fleet that decides which offers suit it, how large they are and what they cost.
type Needs struct {
	DiskType       string
	DiskGiB        int
	SingleThreaded bool
	Subnets        []string
	LoadBalancers  []string
}

// NeedsOf returns a Fleet's needs.
func NeedsOf(fleet *api.Fleet) Needs {
	t := &fleet.Spec.Template.ServerTemplate
	return Needs{DiskType: t.DiskType, DiskGiB: t.DiskGiB, SingleThreaded: t.SingleThreaded(), Subnets: t.Subnets, LoadBalancers: fleet.Spec.Ingress.LoadBalancers}
}

// Disk returns the size of a boot disk that is billed apart.
func (n Needs) Disk() int { return cmp.Or(n.DiskGiB, defaultDiskGiB) }

// DiskOf returns the size of a machine's boot disk, as it was priced.
func DiskOf(m *api.Machine) int { return cmp.Or(m.DiskGiB, Needs{DiskGiB: m.Template.DiskGiB}.Disk()) }

// WithDisk returns an offer with a boot disk that is billed apart, at a price for each GiB and month.
func (n Needs) WithDisk(o api.Offer, monthly api.Money) api.Offer {
	o.DiskGiB = n.Disk()
	o.HourlyCost += monthly * api.Money(o.DiskGiB) / api.HoursPerMonth
	return o
}

// FirewallName names what the driver makes to guard a Fleet's servers.
func (c *Config) FirewallName(fleet api.FleetName) string {
	return fmt.Sprintf("drover-%s-%s", c.Cluster, fleet)
}

// Rules returns what a Fleet's firewall lets in: WireGuard and the ports, with their defaults written out.
func (c *Config) Rules(ports []api.Port) []api.Port {
	var rules []api.Port
	for _, port := range append([]api.Port{{Port: int(c.WireGuardPort), Protocol: api.UDP}}, ports...) {
		port = port.Filled()
		// The clouds refuse a rule that is given twice.
		at := slices.IndexFunc(rules, func(r api.Port) bool { return r.Protocol == port.Protocol && r.Range() == port.Range() })
		if at < 0 {
			at, rules = len(rules), append(rules, port)
		}
		rules[at].From = slices.Compact(slices.Sorted(slices.Values(slices.Concat(rules[at].From, port.From))))
	}
	return rules
}

// Invalid returns an ErrInvalid whose text reads well to an operator, also without its prefix.
func Invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// Refusal is an ErrInvalid that is also a problem with one field of a Fleet.
func Refusal(field, format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrInvalid, api.Invalid(field, format, args...))
}

// Findings gathers the outcome of a Check.
type Findings struct {
	api.Problems
	failure error
}

// Note takes the outcome of looking up a setting, and reports whether all is well. ErrInvalid is a problem with the
// field; any other error means that the check could not be made.
func (f *Findings) Note(field string, err error) bool {
	if errors.Is(err, ErrInvalid) {
		f.Add(field, "%s", strings.TrimPrefix(err.Error(), ErrInvalid.Error()+": "))
	} else if err != nil {
		f.failure = err
	}
	return err == nil
}

// Refuse records a problem with a field of the template if it is set.
func (f *Findings) Refuse(set bool, field, why string) {
	if set {
		f.Add("spec.template."+field, "%s", why)
	}
}

// Err returns the problems, or else why the check is incomplete.
func (f *Findings) Err() error { return cmp.Or(f.Problems.Err(), f.failure) }

// OffersFor returns what is sold in all of a Fleet's regions.
func OffersFor(ctx context.Context, c Catalog, fleet *api.Fleet) (offers []api.Offer, _ error) {
	for _, region := range fleet.Spec.Regions {
		sold, err := c.Offers(ctx, region, NeedsOf(fleet))
		if err != nil {
			return nil, err
		}
		offers = append(offers, sold...)
	}
	return offers, nil
}

// Architectures returns those that a Fleet may buy among the offers.
func Architectures(fleet *api.Fleet, offers []api.Offer) (needed []api.Arch) {
	for _, o := range fleet.Spec.Select(offers) {
		if !slices.Contains(needed, o.Arch) {
			needed = append(needed, o.Arch)
		}
	}
	slices.Sort(needed)
	return needed
}

// ImageFits refuses a boot disk that is smaller than its image.
func (f *Findings) ImageFits(fleet *api.Fleet, imageGiB int) {
	if disk := NeedsOf(fleet).Disk(); disk < imageGiB {
		f.Add("spec.template.diskGiB", "%d GiB cannot hold the image: give at least %d", disk, imageGiB)
	}
}

// NoImage is the error for an image that an architecture lacks.
func NoImage(name string, arch api.Arch) error {
	return Invalid("the account has no image %q for %s: name another, or rule that architecture out in spec.requirements", name, arch)
}
