package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/spf13/cobra"
	"golang.zx2c4.com/wireguard/conn"
	"golang.zx2c4.com/wireguard/device"
	"golang.zx2c4.com/wireguard/tun"
	"golang.zx2c4.com/wireguard/wgctrl/wgtypes"
)

const (
	sinkPort = "5201"
	sendTime = 2 * time.Second
)

// insideCommands run in the lab's machines.
func insideCommands() []*cobra.Command {
	return []*cobra.Command{
		{Use: "tunnel 1|2 PEER", Hidden: true, RunE: tunnel}, {Use: "sink", Hidden: true, RunE: sink}, {Use: "send ADDRESS", Hidden: true, RunE: send},
	}
}

// tunnel is one end of a plain wireguard-go with its default MTU.
func tunnel(cmd *cobra.Command, args []string) error {
	own, other := wgtypes.Key{1: 1}, wgtypes.Key{1: 2}
	if args[0] == "2" {
		own, other = other, own
	}
	endpoint, resolveErr := net.ResolveUDPAddr("udp4", args[1]+":51820")
	link, linkErr := tun.CreateTUN("wg0", device.DefaultMTU)
	if err := errors.Join(resolveErr, linkErr); err != nil {
		return err
	}
	wg, public := device.NewDevice(link, conn.NewDefaultBind(), device.NewLogger(device.LogLevelError, "")), other.PublicKey()
	if err := wg.IpcSet(fmt.Sprintf("private_key=%x\nlisten_port=51820\npublic_key=%x\nendpoint=%s\nallowed_ip=10.250.0.0/24\n", own[:], public[:], endpoint)); err != nil {
		return err
	}
	<-cmd.Context().Done()
	return nil
}

func sink(cmd *cobra.Command, _ []string) error {
	listener, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", ":"+sinkPort)
	for buffer := make([]byte, 1<<20); err == nil; {
		var c net.Conn
		if c, err = listener.Accept(); err == nil {
			// The wrappers keep io.Discard's small buffer out of it.
			_, _ = io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{c}, buffer)
			err = c.Close()
		}
	}
	return err
}

// send prints the megabits a second that one TCP connection carries.
func send(cmd *cobra.Command, args []string) error {
	c, err := (&net.Dialer{Timeout: 20 * time.Second}).DialContext(cmd.Context(), "tcp", net.JoinHostPort(args[0], sinkPort))
	if err != nil {
		return err
	}
	defer c.Close()
	start, sent := time.Now(), 0
	for buffer := make([]byte, 1<<17); err == nil && time.Since(start) < sendTime; sent += len(buffer) {
		_, err = c.Write(buffer)
	}
	// The sink closes once it has read all.
	err = errors.Join(err, c.(*net.TCPConn).CloseWrite())
	_, readErr := io.ReadAll(c)
	fmt.Println(float64(sent) * 8 / 1e6 / time.Since(start).Seconds())
	return errors.Join(err, readErr)
}
