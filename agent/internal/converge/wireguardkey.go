package converge

import (
	"context"
	"errors"
	"net/http"
	"os"

	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"

	"drover.dev/drover/agent/internal/state"
	"drover.dev/drover/pkg/api"
)

// nextKeyFile holds a key from before it is offered until it is in use, so that no crash loses one that the peers have.
const nextKeyFile state.File[wgtypes.Key] = "next-wireguard-key.json"

func (a *agent) rotateWireGuardKey(ctx context.Context, orders *state.Orders) error {
	public := func(key wgtypes.Key) api.WireGuardKey { return api.WireGuardKey(key.PublicKey().String()) }
	d := orders.Desired
	next, offered, err := nextKeyFile.Load(a.dir)
	if err != nil || !offered && (!d.RotateKey || d.WireGuardKey != public(*a.wireGuardKey.Load())) {
		return err
	}
	if !offered {
		if next, err = wgtypes.GeneratePrivateKey(); err != nil {
			return err
		}
		if err := nextKeyFile.Save(a.dir, next); err != nil {
			return err
		}
	}
	forget := func() error { return os.Remove(a.dir.Path(string(nextKeyFile))) }
	if d.WireGuardKey != public(next) {
		if err := a.session.Client.RotateWireGuardKey(ctx, public(next)); api.StatusOf(err) == http.StatusForbidden {
			return errors.Join(err, forget())
		} else if err != nil {
			return err
		}
	}
	a.wireGuardKey.Store(&next)
	a.ordersChanged.Notify()
	keys, err := a.dir.Keys()
	if err != nil {
		return err
	}
	keys.WireGuard = next
	if err := state.KeysFile.Save(a.dir, keys); err != nil {
		return err
	}
	return forget()
}
