// Package probe tries a path without touching the tunnel that may be using another.
//
// A probe travels from and to WireGuard's own UDP port, so it meets the same firewalls and NAT mappings. WireGuard
// ignores it, and the agent reads it from a raw socket.
package probe

import (
	"crypto/ecdh"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"net/netip"

	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"
)

const (
	// magic is no WireGuard message type.
	magic = 0xd7_64_72_31
	// framing is what WireGuard adds to a packet, inside UDP.
	framing = 32
)

// Message is a probe or its reply.
type Message struct {
	Reply bool
	// From is the sender's overlay address.
	From  netip.Addr
	Round uint64
	// MTU pads a probe to the size that a tunnelled packet of so many bytes has. A reply repeats it, and is small.
	MTU int
}

type header struct {
	Magic uint32
	Reply bool
	From  [4]byte
	Round uint64
	MTU   uint16
}

// Secret is known to two machines alone.
type Secret []byte

// NewSecret derives it from their WireGuard keys.
func NewSecret(private, public wgtypes.Key) (Secret, error) {
	own, err := ecdh.X25519().NewPrivateKey(private[:])
	if err != nil {
		return nil, err
	}
	other, err := ecdh.X25519().NewPublicKey(public[:])
	if err != nil {
		return nil, err
	}
	shared, err := own.ECDH(other)
	return Secret(shared).sign([]byte("drover probe 1")), err
}

func (s Secret) sign(data []byte) []byte {
	mac := hmac.New(sha256.New, s)
	mac.Write(data)
	return mac.Sum(nil)
}

// Seal encodes a message.
func (s Secret) Seal(m Message) []byte {
	data, _ := binary.Append(nil, binary.BigEndian, header{magic, m.Reply, m.From.As4(), m.Round, uint16(m.MTU)}) //nolint:gosec // an MTU fits
	data = append(data, s.sign(data)...)
	if !m.Reply {
		data = append(data, make([]byte, max(m.MTU+framing-len(data), 0))...)
	}
	return data
}

// Open decodes a message, if the machine that it names has sealed it. secretOf returns nil for a stranger.
func Open(data []byte, secretOf func(from netip.Addr) Secret) (Message, bool) {
	var h header
	n, err := binary.Decode(data, binary.BigEndian, &h)
	if err != nil || len(data) < n+sha256.Size || !h.Reply && len(data) < int(h.MTU)+framing {
		return Message{}, false
	}
	m := Message{Reply: h.Reply, From: netip.AddrFrom4(h.From), Round: h.Round, MTU: int(h.MTU)}
	secret := secretOf(m.From)
	return m, secret != nil && hmac.Equal(secret.sign(data[:n]), data[n:n+sha256.Size])
}
