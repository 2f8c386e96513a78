// Package podnet gives pods their network: standard CNI plugins on the node's pod CIDR, routed through the overlay.
package podnet

import (
	"fmt"
	"net/netip"

	"drover.dev/drover/agent/internal/files"
)

// ptp routes between pods, so Services work without a bridge's netfilter hooks.
const conflist = `{
  "cniVersion": "1.0.0",
  "name": "drover",
  "plugins": [
    {
      "type": "ptp",
      "mtu": %d,
      "ipam": {"type": "host-local", "dataDir": "/run/drover-cni", "ranges": [[{"subnet": %q}]], "routes": [{"dst": "0.0.0.0/0"}]}
    },
    {"type": "portmap", "capabilities": {"portMappings": true}}
  ]
}
`

// Apply writes the CNI configuration, which is what lets the node turn Ready.
func Apply(cidr netip.Prefix, mtu int) error {
	_, err := files.Ensure("/etc/cni/net.d/10-drover.conflist", fmt.Appendf(nil, conflist, mtu, cidr), 0o644)
	return err
}
