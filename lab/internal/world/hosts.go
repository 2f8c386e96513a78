package world

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"net/netip"
	"os"

	"golang.org/x/crypto/ssh"
	"k8s.io/apimachinery/pkg/util/validation"

	"drover.dev/drover/lab/backend"
	"drover.dev/drover/lab/remote"
	"drover.dev/drover/pkg/api"
)

const (
	sshUser      = "admin"
	hostUserData = "#cloud-config\nusers: [{name: " + sshUser + ", shell: /bin/bash, sudo: 'ALL=(ALL) NOPASSWD:ALL', ssh_authorized_keys: [%q]}]\n"
)

func (w *World) handleHostCommands() {
	remote.StartHost.Handle(w.commands, w.startHost)
	if w.machines == nil {
		return
	}
	remote.RemoveHost.Handle(w.commands, func(ctx context.Context, name string) (remote.None, error) {
		return remote.None{}, w.machines.Destroy(ctx, name)
	})
	remote.Reboot.Handle(w.commands, func(ctx context.Context, name string) (remote.None, error) {
		if err := w.machines.PowerOff(ctx, name); err != nil {
			return remote.None{}, err
		}
		return remote.None{}, w.machines.PowerOn(ctx, name)
	})
}

func (w *World) startHost(ctx context.Context, request remote.HostRequest) (login remote.SSHHost, err error) {
	if w.machines == nil {
		return login, errors.New("hosts are real machines: start the lab as root, without --simulated")
	}
	if len(validation.IsDNS1123Label(request.Name)) > 0 {
		return login, fmt.Errorf("%q cannot name a host: use lower-case letters, digits and dashes", request.Name)
	}
	if _, taken := w.machines.Internet.Lookup(request.Name); taken {
		return login, fmt.Errorf("the lab already has a machine %s: choose another name", request.Name)
	}
	login = remote.SSHHost{Host: "127.0.0.1", User: sshUser, Key: w.lab.Path(request.Name + ".key")}
	public, err := writeSSHKey(login.Key)
	if err != nil {
		return login, err
	}
	spec := backend.Spec{
		Name: request.Name, InstanceID: request.Name, Offer: api.Offer{CPU: 2, Memory: 4096},
		UserData: cmp.Or(request.UserData, fmt.Sprintf(hostUserData, public)),
	}
	if request.CopyOf != "" {
		if err := w.machines.CopyDisk(ctx, request.CopyOf, w.machines.DiskOf(spec.Name)); err != nil {
			return login, err
		}
	}
	host, err := w.connectHost(ctx, spec, request)
	if err != nil {
		return login, err
	}
	if err := w.machines.Boot(ctx, spec); err != nil {
		return login, err
	}
	// From inside, so that a host behind NAT needs no way in.
	published, err := host.Namespace.Publish(context.WithoutCancel(ctx), netip.MustParseAddrPort("127.0.0.1:22"))
	if err != nil {
		return login, err
	}
	login.Port, login.Address = published.Port(), host.Public
	return login, w.machines.AwaitBoot(ctx, spec.Name)
}

func writeSSHKey(path string) (authorized []byte, err error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	block, marshalErr := ssh.MarshalPrivateKey(private, "")
	key, keyErr := ssh.NewPublicKey(public)
	if err := errors.Join(marshalErr, keyErr); err != nil {
		return nil, err
	}
	return ssh.MarshalAuthorizedKey(key), os.WriteFile(path, pem.EncodeToMemory(block), 0o600)
}
