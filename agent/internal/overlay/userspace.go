package overlay

import (
	"context"
	"errors"
	"fmt"

	"github.com/coreos/go-systemd/v22/daemon"
	"golang.zx2c4.com/wireguard/conn"
	"golang.zx2c4.com/wireguard/device"
	"golang.zx2c4.com/wireguard/ipc"
	"golang.zx2c4.com/wireguard/tun"

	"drover.dev/drover/pkg/api"
)

// ServeUserspace runs wireguard-go until ctx ends. The agent configures it through its socket, as it would the kernel's.
func ServeUserspace(ctx context.Context) error {
	tunnel, err := tun.CreateTUN(Interface, api.OverlayMTU)
	if err != nil {
		return fmt.Errorf("create %s, which needs /dev/net/tun: %w", Interface, err)
	}
	wg := device.NewDevice(tunnel, conn.NewDefaultBind(), device.NewLogger(device.LogLevelError, ""))
	defer wg.Close()
	socket, err := ipc.UAPIOpen(Interface)
	if err != nil {
		return err
	}
	listener, err := ipc.UAPIListen(Interface, socket)
	if err != nil {
		return err
	}
	defer listener.Close()
	failed := make(chan error, 1)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				failed <- err
				return
			}
			go wg.IpcHandle(client)
		}
	}()
	if _, err := daemon.SdNotify(false, daemon.SdNotifyReady); err != nil {
		return err
	}
	select {
	case <-ctx.Done():
		return nil
	case <-wg.Wait():
		return errors.New("the interface was deleted")
	case err := <-failed:
		return err
	}
}
