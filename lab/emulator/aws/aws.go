// Package aws emulates the parts of EC2, Elastic Load Balancing, the price list and Service Quotas that Drover calls.
package aws

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync"

	"drover.dev/drover/lab/emulator"
	"drover.dev/drover/pkg/api"
)

// AccessKeyID is the only key that the emulator accepts. It does not check signatures.
const AccessKeyID = "LABAWSKEY"

// API serves one account, with every service at one address.
type API struct {
	*emulator.Cloud
	emulator.Extras
	// NoDefaultVPC leaves the account with only the subnets that it was given.
	NoDefaultVPC bool

	buckets emulator.Buckets
	actions map[string]func(*request) (xml, *refusal)

	// mu is held for the whole of each call.
	mu        sync.Mutex
	instances []*instance
	groups    []*group
	keyPairs  []*keyPair
}

// request is a call in the query protocol.
type request struct {
	url.Values
	ctx    context.Context
	region api.Region
}

// refusal is an error answer.
type refusal struct {
	status        int
	code, message string
}

func refuse(code, format string, args ...any) *refusal {
	return &refusal{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

func failed(err error) *refusal {
	return &refusal{http.StatusInternalServerError, "InternalError", err.Error()}
}

var lost = &refusal{http.StatusServiceUnavailable, "Unavailable", "the request could not be answered in time"}

// New returns the API of a cloud.
func New(cloud *emulator.Cloud) *API {
	a := &API{Cloud: cloud}
	cloud.SharedNames, cloud.Metadata = true, a.metadata
	for _, region := range cloud.Regions() {
		a.keyPairs = append(a.keyPairs, &keyPair{region: region, name: emulator.Given})
		for _, vpc := range []string{defaultVPC, givenVPC} {
			a.groups = append(a.groups, &group{region: region, vpc: vpc, id: a.newID("sg"), name: emulator.Given, rules: []rule{{"tcp", "22", "22", "0.0.0.0/0"}}})
		}
	}
	a.actions = map[string]func(*request) (xml, *refusal){
		"DescribeRegions": a.describeRegions, "DescribeInstanceTypes": a.describeTypes, "DescribeInstanceTypeOfferings": a.describeOfferings,
		"DescribeSpotPriceHistory": a.describeSpotPrices, "DescribeSubnets": a.describeSubnets,
		"RunInstances": a.runInstances, "DescribeInstances": a.describeInstances, "TerminateInstances": a.terminateInstances,
		"DescribeImages": a.describeImages, "CreateImage": a.createImage, "DeregisterImage": a.deregisterImage, "DescribeSnapshots": a.describeSnapshots,
		"DescribeSecurityGroups": a.describeGroups, "CreateSecurityGroup": a.createGroup, "DeleteSecurityGroup": a.deleteGroup,
		"AuthorizeSecurityGroupIngress": a.changeRules, "RevokeSecurityGroupIngress": a.changeRules,
		"DescribeKeyPairs": a.describeKeyPairs, "ImportKeyPair": a.importKeyPair, "DeleteKeyPair": a.deleteKeyPair,
		"DescribeTargetGroups": a.describeTargetGroups, "RegisterTargets": a.changeTarget, "DeregisterTargets": a.changeTarget,
	}
	return a
}

var credentialScope = regexp.MustCompile(`Credential=([^/]+)/\d+/([^/]+)/([^/]+)/`)

func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	scope := credentialScope.FindStringSubmatch(r.Header.Get("Authorization"))
	if scope == nil {
		scope = make([]string, 4)
	}
	key, region, service := scope[1], api.Region(scope[2]), scope[3]
	_, action, isJSON := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	if !isJSON {
		action = r.PostFormValue("Action")
	}
	problem := a.admit(key, region, service, action)
	a.mu.Lock()
	defer a.mu.Unlock()
	if isJSON {
		a.serveJSON(w, r, action, problem)
		return
	}
	var body xml
	if handle := a.actions[action]; problem == nil && handle == nil {
		problem = refuse("InvalidAction", "the action %s is not valid for this web service", action)
	} else if problem == nil {
		body, problem = handle(&request{Values: r.PostForm, ctx: r.Context(), region: region})
	}
	writeXML(w, service, action, body, problem)
}

// admit applies the token buckets that a new account has.
func (a *API) admit(key string, region api.Region, service, action string) *refusal {
	if key != AccessKeyID {
		return &refusal{http.StatusUnauthorized, "AuthFailure", "the credentials could not be validated"}
	}
	bucket, allowed := string(region)+action, false
	switch {
	case action == "RunInstances":
		allowed = a.buckets.Allow(bucket, 5, 2)
	case strings.HasPrefix(action, "Describe"):
		allowed = a.buckets.Allow(bucket, 100, 20)
	default:
		allowed = a.buckets.Allow(bucket, 50, 5)
	}
	switch throttled := a.Call(allowed); {
	case throttled && service == "ec2":
		return &refusal{http.StatusServiceUnavailable, "RequestLimitExceeded", "request limit exceeded"}
	case throttled:
		return refuse("ThrottlingException", "rate exceeded")
	case a.Faults().Outage:
		return lost
	}
	return nil
}

func (a *API) newID(kind string) string { return idOf(kind, a.NextID()) }

func idOf(kind string, number int64) string { return fmt.Sprintf("%s-%017x", kind, number) }

// numberOf is the reverse of idOf. Nothing has the number 0.
func numberOf(id string) (number int64) {
	_, digits, _ := strings.Cut(id, "-")
	_, _ = fmt.Sscanf(digits, "%x", &number)
	return number
}

// Leftovers names all that was made through the API and is still there, but for servers and snapshots.
func (a *API) Leftovers() (names []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, g := range a.groups {
		if g.name != emulator.Given {
			names = append(names, "security group "+g.name)
		}
	}
	for _, k := range a.keyPairs {
		if k.name != emulator.Given {
			names = append(names, "key pair "+k.name)
		}
	}
	return names
}
