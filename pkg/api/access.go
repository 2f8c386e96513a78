package api

import (
	"regexp"
	"time"
)

// AccessRole says what an operator's token may do.
type AccessRole string

const (
	// Admin tokens may do everything.
	Admin AccessRole = "admin"
	// Viewer tokens may read and plan, and change nothing.
	Viewer AccessRole = "viewer"
)

// AccessTokenName names an operator's token, in lists and in the audit log.
type AccessTokenName string

// AccessToken is all that is told of an operator's token after it is made.
type AccessToken struct {
	Name    AccessTokenName `json:"name"`
	Role    AccessRole      `json:"role"`
	Created time.Time       `json:"created"`
	Expires time.Time       `json:"expires,omitzero" doc:"Absent if the token never expires."`
}

// Expired reports whether the token's time is up.
func (t AccessToken) Expired(now time.Time) bool {
	return !t.Expires.IsZero() && !now.Before(t.Expires)
}

// AccessTokenSpec asks for an operator's token.
type AccessTokenSpec struct {
	Name AccessTokenName `json:"name"`
	Role AccessRole      `json:"role,omitempty" doc:"admin or viewer. Default viewer."`
	TTL  *Duration       `json:"ttl,omitempty" doc:"Default 90d. With 0s the token never expires."`
}

// IssuedToken is a new token with its secret, which is shown once.
type IssuedToken struct {
	AccessToken
	Token string `json:"token"`
}

// DefaultAccessTTL is how long an operator's token lasts unless told otherwise.
const DefaultAccessTTL = Duration(90 * 24 * time.Hour)

// Default fills in what the operator left out.
func (s *AccessTokenSpec) Default() {
	if s.Role == "" {
		s.Role = Viewer
	}
	orDefault(&s.TTL, DefaultAccessTTL)
}

var accessTokenName = regexp.MustCompile(`^[a-z0-9][a-z0-9.@_-]{0,62}$`)

// Validate returns the Problems of a spec whose defaults are filled in.
func (s *AccessTokenSpec) Validate() error {
	var p Problems
	if !accessTokenName.MatchString(string(s.Name)) {
		p.Add("name", "%q cannot name a token: use up to 63 lower-case letters, digits and .@_-, starting with a letter or digit", s.Name)
	}
	if s.Role != Admin && s.Role != Viewer {
		p.Add("role", "%q is not a role: use admin or viewer", s.Role)
	}
	checkRange(&p, "ttl", *s.TTL, 0, Duration(3650*24*time.Hour))
	return p.Err()
}

// SignIn trades a token for a browser's session.
type SignIn struct {
	Token string `json:"token"`
}

// AuditEntry says who changed what.
type AuditEntry struct {
	At     time.Time       `json:"at"`
	Token  AccessTokenName `json:"token"`
	From   string          `json:"from" doc:"The caller's address."`
	Method string          `json:"method"`
	Path   string          `json:"path"`
	Status int             `json:"status,omitempty" doc:"Absent if the coordinator stopped between the change and its reply."`
	// Changed is cut short for a request that changes very many.
	Changed []string `json:"changed,omitempty" doc:"The stored records that changed, as table/key."`
}

// The headers of Drover's own.
const (
	// HeaderRequestID makes a write safe to repeat: the coordinator carries it out once, and repeats its reply.
	HeaderRequestID = "Idempotency-Key"
	// HeaderServers lists the URLs of all coordinators, when there are several.
	HeaderServers = "Drover-Servers"
)
