package overlay

import (
	"net/netip"

	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"drover.dev/drover/agent/internal/paths"
	"drover.dev/drover/agent/internal/probe"
)

// secretOf returns nil unless the address is a peer's.
func (o *Overlay) secretOf(address netip.Addr) probe.Secret {
	peer := o.table.Peer(address)
	if peer == nil {
		return nil
	}
	if o.secrets[peer.Key] == nil {
		if key, err := wgtypes.ParseKey(string(peer.Key)); err == nil {
			if secret, err := probe.NewSecret(o.cfg.Key, key); err == nil {
				o.secrets[peer.Key] = secret
			}
		}
	}
	return o.secrets[peer.Key]
}

func (o *Overlay) send(peer netip.Addr, m probe.Message, packet probe.Packet) {
	if secret := o.secretOf(peer); secret != nil {
		m.From = o.cfg.Desired.OverlayIP
		packet.Data = secret.Seal(m)
		o.socket.Send(packet)
	}
}

func (o *Overlay) receive(packet probe.Packet) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch m, genuine := probe.Open(packet.Data, o.secretOf); {
	case !genuine:
	case !m.Reply:
		o.table.Called(m.From, packet.Remote)
		o.send(m.From, probe.Message{Reply: true, Round: m.Round, MTU: m.MTU}, packet)
	case o.table.Answered(paths.Probe{Peer: m.From, To: packet.Remote, Round: m.Round, MTU: m.MTU}):
		o.news.Notify()
	}
}
