package contract

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"drover.dev/drover/coordinator/internal/cloud"
	"drover.dev/drover/lab/backend"
	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/lab/emulator/aws"
	"drover.dev/drover/lab/emulator/gcp"
	"drover.dev/drover/pkg/api"
)

// lastLaunch returns what the latest create call sent.
func (e *emulated) lastLaunch() string {
	for _, call := range slices.Backward(e.cloud.calls()) {
		if sent := string(call.sent); call.isLaunch() && e.cloud.Provider == api.AWS {
			form, _ := url.QueryUnescape(sent)
			return form + "&"
		} else if call.isLaunch() {
			return sent
		}
	}
	return ""
}

func (e *emulated) wantSent(parts ...string) {
	e.Helper()
	for _, part := range parts {
		if sent := e.lastLaunch(); !strings.Contains(sent, part) {
			e.Errorf("the create call lacks %s:\n%s", part, sent)
		}
	}
}

func (e *emulated) wantOpen(want ...string) {
	e.Helper()
	for _, server := range e.cloud.Servers() {
		var open []string
		for _, o := range server.Spec.Open {
			open = append(open, fmt.Sprintf("%s %d-%d %s", o.Protocol, o.From, o.To, o.Source))
		}
		if slices.Sort(open); !server.Spec.Firewalled || !slices.Equal(open, want) {
			e.Errorf("%s lets in %v, want %v", server.Name, open, want)
		}
	}
}

const (
	openWireGuard = "udp 51830-51830 0.0.0.0/0"
	openSSH       = "tcp 22-22 0.0.0.0/0"
)

func TestEveryOfferIsPricedAsTheCloudBillsIt(t *testing.T) {
	onEach(t, func(e *emulated) {
		offers := e.offers()
		if sold := e.cloud.In(e.region); len(offers) != len(sold) {
			e.Errorf("%d offers, want %d", len(offers), len(sold))
		}
		for _, got := range offers {
			want, _ := e.cloud.Offer(got.Zone, got.InstanceType, got.CapacityType)
			want.Family, want.DiskGiB, want.MaxVolumes, want.BilledPer = got.Family, got.DiskGiB, got.MaxVolumes, got.BilledPer
			if got != want || got.MaxVolumes == 0 {
				e.Errorf("got  %+v\nwant %+v", got, want)
			}
		}
	})
}

func TestAPriceListOfItsOwnIsSoldAtTheRowsPriceAlone(t *testing.T) {
	for provider, name := range map[api.Provider]api.InstanceType{api.Hetzner: "cx99", api.AWS: "c9.odd", api.GCP: "n9-odd-12"} {
		row := api.Offer{
			Provider: provider, Region: "here", Zone: "here", InstanceType: name, CapacityType: api.OnDemand,
			Arch: api.AMD64, CPU: 12, Memory: 87040, DiskGiB: 40, HourlyCost: api.MoneyFromFloat(3.747971), Currency: api.USD,
		}
		on(t, provider, func(e *emulated) {
			if got := e.cheapest(plain); got.HourlyCost != row.HourlyCost || got.Memory != row.Memory {
				e.Errorf("got %+v, want %+v", got, row)
			}
			e.launch(e.machine())
		}, row)
	}
}

func TestEveryKindOfOfferCanBeLaunchedBehindAClosedFirewall(t *testing.T) {
	onEach(t, func(e *emulated) {
		for _, offer := range emulator.Distinct(e.offers(), func(o api.Offer) api.OfferKey {
			return api.OfferKey{InstanceType: o.InstanceType, CapacityType: o.CapacityType}
		}) {
			m := e.machineOf(offer)
			e.launch(m)
			if s := e.cloud.Servers()[len(e.cloud.Servers())-1]; s.Spec.Offer.OfferKey != offer.OfferKey || s.HourlyCost != offer.HourlyCost || s.Spec.UserData != userData {
				e.Errorf("asked for %+v, got %+v", offer, s)
			}
		}
		e.wantOpen(openWireGuard)
	})
}

func TestPortsOpenAndCloseOnRunningServers(t *testing.T) {
	onEach(t, func(e *emulated) {
		m := e.machine()
		e.launch(m)
		e.must(e.OpenPorts(e.ctx, m, []api.Port{{Port: 443}, {Port: 30000, EndPort: 32767, Protocol: api.UDP, From: []string{"192.0.2.0/24", "198.51.100.7/32"}}}))
		// Launched by a new leader, which must not close them again.
		_, err := e.open("ours").Create(e.ctx, cloud.Launch{Machine: e.machine(), UserData: userData})
		e.must(err)
		e.wantOpen("tcp 443-443 0.0.0.0/0", "udp 30000-32767 192.0.2.0/24", "udp 30000-32767 198.51.100.7/32", openWireGuard)
		e.must(e.OpenPorts(e.ctx, m, []api.Port{{Port: 443, From: []string{"192.0.2.0/24"}}}))
		e.wantOpen("tcp 443-443 192.0.2.0/24", openWireGuard)
	})
}

func TestAttachingAndDetachingAreSafeToRepeat(t *testing.T) {
	onEach(t, func(e *emulated) {
		server := e.launch(e.machine())
		for want, change := range []func() error{
			func() error { return e.Detach(e.ctx, server, emulator.Given) }, func() error { return e.Attach(e.ctx, server, emulator.Given) },
			func() error { return e.Detach(e.ctx, server, emulator.Given) },
		} {
			if e.must(errors.Join(change(), change())); len(e.cloud.Targets()) != want%2 {
				e.Errorf("step %d left %d targets", want, len(e.cloud.Targets()))
			}
		}
		if err := e.Attach(e.ctx, server, "missing"); !errors.Is(err, cloud.ErrInvalid) {
			e.Errorf("attaching to a missing balancer gave %v", err)
		}
		e.must(e.Detach(e.ctx, server, "missing"))
		e.remove(server)
		e.must(e.Detach(e.ctx, server, emulator.Given))
	})
}

func TestAFirewallThatSomebodyDeletedIsMadeAgain(t *testing.T) {
	for _, provider := range []api.Provider{api.Hetzner, api.AWS} {
		on(t, provider, func(e *emulated) {
			e.remove(e.launch(e.machine()))
			e.must(e.open("ours").Release(e.ctx, e.fleet))
			e.launch(e.machine())
			e.wantOpen(openWireGuard)
		})
	}
}

func TestReleasingAFleetLeavesOtherFleetsAndClustersAlone(t *testing.T) {
	onEach(t, func(e *emulated) {
		e.fleet.Spec.Template.SSHKeys = []api.SSHKey{newPublicKey(e.T)}
		e.remove(e.launch(e.machine()))
		made := e.cloud.Leftovers()
		e.must(errors.Join(e.open("another").Release(e.ctx, e.fleet), e.Release(e.ctx, &api.Fleet{Metadata: api.FleetMeta{Name: "contrac"}})))
		if left := e.cloud.Leftovers(); len(made) != 2 || !slices.Equal(left, made) {
			e.Errorf("of %v, %v are left", made, left)
		}
	})
}

// apply checks a template, and launches the cheapest machine that it allows.
func (e *emulated) apply(template api.ServerTemplate) (*api.Machine, cloud.Server) {
	e.Helper()
	e.fleet.Spec.Template.ServerTemplate = template
	e.fleet.Spec.Requirements = []api.Requirement{{Key: "kubernetes.io/arch", Operator: "In", Values: []string{"amd64"}}}
	e.must(e.Check(e.ctx, e.fleet))
	m := e.machine()
	return m, e.launch(m)
}

func TestHetznerAppliesEverySetting(t *testing.T) {
	on(t, api.Hetzner, func(e *emulated) {
		given := []string{emulator.Given}
		m, server := e.apply(api.ServerTemplate{
			Image: emulator.Given, DiskGiB: 100, SSHKeys: []api.SSHKey{emulator.Given, newPublicKey(t)}, Subnets: given, SecurityGroups: given, MetadataAccess: api.MetadataForPods,
		})
		e.wantSent(`"image":5`, `"ssh_keys":[1,1`, `"networks":[1]`)
		if e.wantOpen(openSSH, openWireGuard); m.InstanceType != "cx43" || !server.PrivateIP.IsValid() {
			e.Errorf("got a %s at %+v, want the cheapest with 100 GiB, in the private network", m.InstanceType, server)
		}
	})
}

func TestAWSAppliesEverySetting(t *testing.T) {
	on(t, api.AWS, func(e *emulated) {
		e.launch(e.machineOf(e.cheapest(func(o api.Offer) bool { return o.Arch == api.AMD64 })))
		e.wantSent("ImageId="+aws.UbuntuAMD64, "VolumeType=gp3", "VolumeSize=40", "Encrypted=true", "HttpTokens=required", "HopLimit=1&", "SubnetId=subnet-default",
			"SpotInstanceType=one-time")
		m, _ := e.apply(api.ServerTemplate{
			Image: emulator.Given, DiskType: "gp2", DiskGiB: 73, SSHKeys: []api.SSHKey{emulator.Given}, Subnets: []string{aws.GivenSubnet("us-east-1b")},
			SecurityGroups: []string{emulator.Given}, Multithreading: new(false), InstanceProfile: "nodes", MetadataAccess: api.MetadataForPods,
		})
		e.wantSent("ImageId="+aws.GivenImage, "VolumeType=gp2", "VolumeSize=73", "KeyName=lab&", "SubnetId="+aws.GivenSubnet("us-east-1b"), "SecurityGroupId.2=",
			"CoreCount=1&", "ThreadsPerCore=1&", "IamInstanceProfile.Name=nodes", "HopLimit=2&")
		// 0.085 for the machine, 0.005 for its address, and 73 GiB at 0.10 a month.
		if m.Zone != "us-east-1b" || m.CPU != 1 || m.DiskGiB != 73 || m.HourlyCost != api.MoneyFromFloat(0.1) {
			e.Errorf("got %+v", m.Offer)
		}
		e.launch(e.machineOf(e.cheapest(func(o api.Offer) bool { return o.Arch == api.AMD64 && o.CPU == 8 })))
		if slices.ContainsFunc(e.offers(), func(o api.Offer) bool { return o.BareMetal }) {
			e.Error("bare metal is offered, though it cannot turn multithreading off")
		}
	})
}

func TestGCPAppliesEverySetting(t *testing.T) {
	on(t, api.GCP, func(e *emulated) {
		e.launch(e.machineOf(e.cheapest(func(o api.Offer) bool { return o.Family == "n4" })))
		e.wantSent("ubuntu-2404-noble-amd64", "hyperdisk-balanced", `"provisionedIops":"3000"`, `"instanceTerminationAction":"DELETE"`, `"preemptionNoticeDuration":{"seconds":"120"}`)
		if strings.Contains(e.lastLaunch(), "serviceAccounts") {
			e.Error("a machine got a service account unasked")
		}
		e.cleanUp()
		key := newPublicKey(t)
		m, _ := e.apply(api.ServerTemplate{
			Image: emulator.Given, DiskType: "pd-ssd", DiskGiB: 73, SSHKeys: []api.SSHKey{key}, Subnets: []string{emulator.Given},
			SecurityGroups: []string{emulator.Given}, Multithreading: new(false), ServiceAccount: gcp.ServiceAccount, MetadataAccess: api.MetadataForPods,
		})
		e.wantSent("global/images/lab", "diskTypes/pd-ssd", `"diskSizeGb":"73"`, "ubuntu:"+key.Line(), "subnetworks/lab", `"threadsPerCore":1`, gcp.ServiceAccount)
		// 0.068 for the machine, 0.005 for its address, and 73 GiB at 0.20 a month.
		if e.wantOpen(openSSH, openWireGuard); m.CPU != 1 || m.HourlyCost != api.MoneyFromFloat(0.093) {
			e.Errorf("got %+v", m.Offer)
		}
		if slices.ContainsFunc(e.offers(), func(o api.Offer) bool { return o.Family == "n4" }) {
			e.Error("n4 is offered, though it cannot boot from pd-ssd")
		}
	})
}

func TestASettingThatACloudCannotHonourIsRefused(t *testing.T) {
	type refusals map[string]api.ServerTemplate
	missing, key := []string{"missing"}, newPublicKey(t)
	for provider, cases := range map[api.Provider]refusals{
		api.Hetzner: {
			"image": {Image: emulator.Given}, "multithreading": {Multithreading: new(false)}, "instanceProfile": {InstanceProfile: "x"},
			"serviceAccount": {ServiceAccount: "x@y"}, "metadataAccess": {MetadataAccess: api.MetadataForHost},
			"subnets[0]": {Subnets: missing}, "securityGroups[0]": {SecurityGroups: missing},
		},
		api.AWS: {
			"image": {Image: aws.UbuntuAMD64}, "serviceAccount": {ServiceAccount: "x@y"}, "sshKeys": {SSHKeys: []api.SSHKey{emulator.Given, key}},
			"diskType": {DiskType: "io2"}, "diskGiB": {DiskGiB: 7}, "subnets": {Subnets: missing}, "subnets[1]": {Subnets: []string{aws.GivenSubnet("us-east-1a"), "missing"}},
			"securityGroups[0]": {SecurityGroups: missing},
		},
		api.GCP: {
			"image": {Image: emulator.Given}, "instanceProfile": {InstanceProfile: "x"}, "serviceAccount": {ServiceAccount: "x"}, "diskGiB": {DiskGiB: 9},
			"metadataAccess": {MetadataAccess: api.MetadataForHost}, "subnets": {Subnets: missing}, "subnets[1]": {Subnets: []string{"default", emulator.Given}},
			"securityGroups[0]": {SecurityGroups: []string{"Not a tag"}},
		},
	} {
		t.Run(string(provider), func(t *testing.T) {
			on(t, provider, func(e *emulated) {
				for field, template := range cases {
					e.fleet.Spec.Template.ServerTemplate = template
					e.wantProblem(e.Check(e.ctx, e.fleet), "spec.template."+field)
				}
				if made := e.cloud.Leftovers(); len(made) > 0 {
					e.Errorf("checking made %v", made)
				}
			})
		})
	}
}

func TestAWSWithoutADefaultVPCAsksForSubnets(t *testing.T) {
	on(t, api.AWS, func(e *emulated) {
		e.cloud.API.(*aws.API).NoDefaultVPC = true
		e.wantProblem(e.Check(e.ctx, e.fleet), "spec.template.subnets")
	})
}

func TestHeadroomShrinksWithEachServer(t *testing.T) {
	for provider, quota := range map[api.Provider]int{api.AWS: aws.VCPUQuota, api.GCP: gcp.CPUQuota} {
		on(t, provider, func(e *emulated) {
			m := e.machine()
			e.launch(m)
			if room, err := e.Headroom(e.ctx, m.Offer); err != nil || !room.Known || room.Servers != quota/m.CPU-1 {
				e.Errorf("%s has room for %+v, want %d: %v", provider, room, quota/m.CPU-1, err)
			}
		})
	}
}

func TestAServerOfSomebodyElseWithTheSameNameIsNotAdopted(t *testing.T) {
	for _, provider := range []api.Provider{api.Hetzner, api.GCP} {
		on(t, provider, func(e *emulated) {
			m := e.machine()
			theirs, err := e.cloud.Create(e.ctx, backend.Spec{Name: string(m.Name), Offer: m.Offer}, map[string]string{"team": "theirs"})
			e.must(err)
			if _, err := e.try(m); !errors.Is(err, cloud.ErrInvalid) {
				e.Errorf("%s gave %v, want %v", provider, err, cloud.ErrInvalid)
			}
			e.must(e.cloud.Destroy(e.ctx, theirs.ID))
		})
	}
}
