package api

import (
	"cmp"
	"net/netip"
	"net/url"
	"strings"
)

// usualMetadataService is where AWS and GCP both answer a machine's questions about itself.
const usualMetadataService = "http://169.254.169.254"

// AccountName names a cloud account.
type AccountName string

// Account is a cloud account that Fleets buy from. Its credentials are never shown.
type Account struct {
	Name             AccountName `json:"name"`
	Provider         Provider    `json:"provider"`
	Project          string      `json:"project,omitempty" doc:"The GCP project."`
	Ambient          bool        `json:"ambient,omitempty" doc:"Nothing is stored: each coordinator finds credentials in the cloud's usual sources on its own host."`
	Profile          string      `json:"profile,omitempty" doc:"With ambient on AWS, the profile of the shared configuration."`
	Endpoint         string      `json:"endpoint,omitempty" doc:"The cloud's API, when it is not the usual one."`
	MetadataEndpoint string      `json:"metadataEndpoint,omitempty" doc:"Where machines find the metadata service. Goes with endpoint on AWS and GCP."`
	Discount         float64     `json:"discountPercent,omitempty" doc:"Taken off every price."`
}

// AccountRequest adds an account or changes it.
type AccountRequest struct {
	Account
	Credentials Credentials `json:"credentials"`
}

// Credentials let the coordinator call a cloud.
type Credentials struct {
	Token             string `json:"token,omitempty" doc:"A Hetzner API token with read and write access."`
	AccessKeyID       string `json:"accessKeyID,omitempty" doc:"Of an AWS access key."`
	SecretAccessKey   string `json:"secretAccessKey,omitempty" doc:"Of an AWS access key."`
	ServiceAccountKey string `json:"serviceAccountKey,omitempty" doc:"The text of a GCP service account's JSON key."`
}

// String keeps credentials out of whatever prints them by mistake.
func (Credentials) String() string { return "(hidden)" }

// MetadataService returns the URL at which the account's machines hear of a reclaim, or "" if they never do.
func (a *Account) MetadataService() string {
	if a.Provider != AWS && a.Provider != GCP {
		return ""
	}
	return strings.TrimSuffix(cmp.Or(a.MetadataEndpoint, usualMetadataService), "/")
}

// Validate returns the request's Problems.
func (r *AccountRequest) Validate() error {
	var p Problems
	p.CheckName("name", string(r.Name), 63)
	checkRange(&p, "discountPercent", r.Discount, 0, 99)
	if r.Ambient && r.Credentials != (Credentials{}) {
		p.Add("credentials", "an ambient account stores none: leave one of the two out")
	}
	if r.Profile != "" && (!r.Ambient || r.Provider != AWS) {
		p.Add("profile", "only an ambient AWS account has one: leave it out")
	}
	if r.Project != "" && r.Provider != GCP {
		p.Add("project", "only a GCP account has one: leave it out")
	}
	r.checkEndpoints(&p)
	return p.Err()
}

func (a *Account) checkEndpoints(p *Problems) {
	if a.MetadataEndpoint != "" {
		checkEndpoint(p, "metadataEndpoint", a.MetadataEndpoint)
	}
	if a.Endpoint == "" {
		return
	}
	if u := checkEndpoint(p, "endpoint", a.Endpoint); u != nil && u.Scheme == "http" {
		if host, _ := netip.ParseAddr(u.Hostname()); !host.IsLoopback() {
			p.Add("endpoint", "credentials would travel in the clear: use https")
		}
	}
	// Whatever stands in for a cloud need not run its machines in that cloud, so the usual address is not assumed.
	if a.MetadataEndpoint == "" && a.MetadataService() != "" {
		p.Add("metadataEndpoint", "missing: an account with its own endpoint must say where machines find the metadata service, usually %s", usualMetadataService)
	}
}

func checkEndpoint(p *Problems, field, endpoint string) *url.URL {
	u, err := url.Parse(endpoint)
	if err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		p.Add(field, "not a URL: write one such as https://api.example.com, with no password in it")
		return nil
	}
	return u
}
