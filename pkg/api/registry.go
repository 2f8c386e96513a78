package api

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// RegistryHost is a registry as image names write it, such as docker.io or registry.example.com:5000.
type RegistryHost string

// Registries say how a Fleet's nodes pull images. A change reaches running nodes.
type Registries struct {
	Mirrors map[RegistryHost][]string `json:"mirrors,omitempty" doc:"For each registry, URLs that are tried first, in order."`
	Logins  []RegistryHost            `json:"logins,omitempty" doc:"Registries and mirrors whose stored login the nodes get."`
}

// RegistryLogin is a stored login, without its password.
type RegistryLogin struct {
	Host     RegistryHost `json:"host"`
	Username string       `json:"username"`
}

// RegistryCredential is a login with its password.
type RegistryCredential struct {
	RegistryLogin
	Password string `json:"password"`
}

var registryHost = regexp.MustCompile(`^[a-z0-9]([a-z0-9.-]{0,240}[a-z0-9])?(:[0-9]{1,5})?$`)

func (h RegistryHost) check(p *Problems, field string) {
	if !registryHost.MatchString(string(h)) {
		p.Add(field, "%q is not a registry: write its host alone, such as docker.io or registry.example.com:5000", h)
	}
}

func (r *Registries) validate(p *Problems) {
	const prefix = "spec.template.registries."
	for _, host := range slices.Sorted(maps.Keys(r.Mirrors)) {
		field := prefix + "mirrors." + string(host)
		host.check(p, field)
		for i, mirror := range r.Mirrors[host] {
			switch u, err := url.Parse(mirror); {
			case strings.Contains(mirror, "@"):
				p.Add(indexed(field, i), "a mirror's URL holds no password: store it with `drover registries login`")
			case err != nil || u.Scheme != "https" && u.Scheme != "http" || !registryHost.MatchString(u.Host) || u.RawQuery+u.Fragment != "":
				p.Add(indexed(field, i), "%q is not a mirror: write a URL such as https://mirror.example.com", mirror)
			}
		}
	}
	for i, host := range r.Logins {
		host.check(p, indexed(prefix+"logins", i))
	}
}

// Validate returns the credential's Problems.
func (c *RegistryCredential) Validate() error {
	var p Problems
	c.Host.check(&p, "host")
	if c.Username == "" || len(c.Username) > 256 || strings.ContainsFunc(c.Username, unicode.IsControl) {
		p.Add("username", "give the registry's user name, in up to 256 characters")
	}
	if c.Password == "" || len(c.Password) > 16<<10 {
		p.Add("password", "give the password or access token, in up to 16 KiB")
	}
	return p.Err()
}
