package emulator

import (
	"cmp"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"drover.dev/drover/lab/backend"
)

// Given names what every emulated account holds from the start, as if its operator had made it: an SSH key, an image,
// a firewall that lets in SSH, a network and a load balancer.
const Given = "lab"

// Openings reads a firewall rule whose ports are written "80" or "30000-32767". IPv6 sources are left out.
func Openings(protocol, ports string, sources []string) (open []backend.Opening) {
	first, last, _ := strings.Cut(ports, "-")
	from, _ := strconv.ParseUint(first, 10, 16)
	to, _ := strconv.ParseUint(cmp.Or(last, first), 10, 16)
	for _, text := range sources {
		if source, err := netip.ParsePrefix(text); err == nil && source.Addr().Is4() {
			open = append(open, backend.Opening{Protocol: backend.Protocol(protocol), From: uint16(from), To: uint16(to), Source: source})
		}
	}
	return open
}

// Targets returns the servers behind the account's load balancer.
func (c *Cloud) Targets() []Server {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.servers), func(s Server) bool { return !s.Balanced })
}

// Balance puts a server behind the load balancer or takes it out, and reports whether that changed anything.
func (c *Cloud) Balance(id int64, in bool) (changed bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.servers, func(s Server) bool { return s.ID == id })
	if i < 0 {
		return false, ErrNoServer
	}
	changed, c.servers[i].Balanced = c.servers[i].Balanced != in, in
	return changed, nil
}
