package aws

import (
	"errors"
	"fmt"
	"slices"

	"drover.dev/drover/lab/backend"
	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/api"
)

const (
	defaultVPC = "vpc-default"
	givenVPC   = "vpc-" + emulator.Given
)

// GivenSubnet returns the ID of a zone's subnet in the VPC that is not the default one.
func GivenSubnet(zone api.Zone) string { return fmt.Sprintf("subnet-%s-%s", emulator.Given, zone) }

type subnet struct {
	id, vpc string
	zone    api.Zone
}

func (a *API) subnets(region api.Region) (subnets []subnet) {
	for _, zone := range a.Zones(region) {
		if subnets = append(subnets, subnet{GivenSubnet(zone), givenVPC, zone}); !a.NoDefaultVPC {
			subnets = append(subnets, subnet{"subnet-default-" + string(zone), defaultVPC, zone})
		}
	}
	return subnets
}

func (a *API) subnet(region api.Region, id string) (subnet, bool) {
	for _, s := range a.subnets(region) {
		if s.id == id {
			return s, true
		}
	}
	return subnet{}, false
}

func (a *API) describeSubnets(r *request) (xml, *refusal) {
	var rows []row
	for _, s := range a.subnets(r.region) {
		rows = append(rows, row{
			fields: map[string]string{"subnet-id": s.id, "default-for-az": fmt.Sprint(s.vpc == defaultVPC)},
			body:   text("subnetId", s.id) + text("vpcId", s.vpc) + text("availabilityZone", s.zone),
		})
	}
	return r.describe("subnetSet", rows)
}

type rule struct{ protocol, from, to, source string }

type group struct {
	region        api.Region
	vpc, id, name string
	tags          map[string]string
	rules         []rule
}

var noGroup = refuse("InvalidGroup.NotFound", "the security group does not exist")

func (a *API) group(id string) *group {
	if at := slices.IndexFunc(a.groups, func(g *group) bool { return g.id == id }); at >= 0 {
		return a.groups[at]
	}
	return nil
}

// openings returns what the groups let in, and whether they all exist.
func (a *API) openings(ids []string) (open []backend.Opening, found bool) {
	for _, id := range ids {
		g := a.group(id)
		if g == nil {
			return nil, false
		}
		for _, r := range g.rules {
			open = append(open, emulator.Openings(r.protocol, r.from+"-"+r.to, []string{r.source})...)
		}
	}
	return open, true
}

func (a *API) describeGroups(r *request) (xml, *refusal) {
	var rows []row
	for _, g := range a.groups {
		var permissions []xml
		for _, p := range g.rules {
			permissions = append(permissions, item(text("ipProtocol", p.protocol), text("fromPort", p.from), text("toPort", p.to), element("ipRanges", item(text("cidrIp", p.source)))))
		}
		if g.region == r.region {
			rows = append(rows, row{
				fields: map[string]string{"vpc-id": g.vpc, "group-id": g.id, "group-name": g.name}, tags: g.tags,
				body: text("groupId", g.id) + text("groupName", g.name) + text("vpcId", g.vpc) + element("ipPermissions", permissions...) + tagSet(g.tags),
			})
		}
	}
	return r.describe("securityGroupInfo", rows)
}

func (a *API) createGroup(r *request) (xml, *refusal) {
	made := &group{region: r.region, vpc: r.Get("VpcId"), id: a.newID("sg"), name: r.Get("GroupName"), tags: r.tags("security-group")}
	if slices.ContainsFunc(a.groups, func(g *group) bool { return g.region == made.region && g.vpc == made.vpc && g.name == made.name }) {
		return "", refuse("InvalidGroup.Duplicate", "the security group already exists")
	}
	a.groups = append(a.groups, made)
	return text("groupId", made.id), nil
}

func (a *API) members(g *group) []*instance {
	return slices.DeleteFunc(slices.Clone(a.instances), func(i *instance) bool { return !slices.Contains(i.groups, g.id) || a.stateOf(i) == "terminated" })
}

func (a *API) deleteGroup(r *request) (xml, *refusal) {
	doomed := a.group(r.Get("GroupId"))
	if doomed == nil {
		return "", noGroup
	}
	if len(a.members(doomed)) > 0 {
		return "", refuse("DependencyViolation", "the security group has a dependent object")
	}
	a.groups = slices.DeleteFunc(a.groups, func(g *group) bool { return g == doomed })
	return text("return", true), nil
}

func (a *API) changeRules(r *request) (xml, *refusal) {
	g := a.group(r.Get("GroupId"))
	if g == nil {
		return "", noGroup
	}
	rules, adding := slices.Clone(g.rules), r.Get("Action") == "AuthorizeSecurityGroupIngress"
	for _, p := range r.numbered("IpPermissions", "IpProtocol") {
		for _, source := range r.numbered(p+"IpRanges", "CidrIp") {
			changed := rule{r.Get(p + "IpProtocol"), r.Get(p + "FromPort"), r.Get(p + "ToPort"), r.Get(source + "CidrIp")}
			switch at := slices.Index(rules, changed); {
			case adding && at >= 0:
				return "", refuse("InvalidPermission.Duplicate", "the rule already exists")
			case adding:
				rules = append(rules, changed)
			case at < 0:
				return "", refuse("InvalidPermission.NotFound", "the rule does not exist")
			default:
				rules = slices.Delete(rules, at, at+1)
			}
		}
	}
	g.rules = rules
	var err error
	for _, i := range a.members(g) {
		open, _ := a.openings(i.groups)
		err = errors.Join(err, a.SetOpenings(r.ctx, i.ID, open))
	}
	if err != nil {
		return "", failed(err)
	}
	return text("return", true), nil
}

func targetGroupARN(region api.Region) string {
	return fmt.Sprintf("arn:aws:elasticloadbalancing:%s:000000000000:targetgroup/%s/1", region, emulator.Given)
}

var noTargetGroup = refuse("TargetGroupNotFound", "the target group does not exist")

func (*API) describeTargetGroups(r *request) (xml, *refusal) {
	if r.Get("Names.member.1") != emulator.Given && r.Get("TargetGroupArns.member.1") != targetGroupARN(r.region) {
		return "", noTargetGroup
	}
	return element("TargetGroups", element("member", text("TargetGroupArn", targetGroupARN(r.region)), text("TargetGroupName", emulator.Given),
		text("TargetType", "instance"), text("VpcId", defaultVPC))), nil
}

func (a *API) changeTarget(r *request) (xml, *refusal) {
	if r.Get("TargetGroupArn") != targetGroupARN(r.region) {
		return "", noTargetGroup
	}
	if _, err := a.Balance(numberOf(r.Get("Targets.member.1.Id")), r.Get("Action") == "RegisterTargets"); err != nil {
		return "", refuse("InvalidTarget", "%v", err)
	}
	return "", nil
}
