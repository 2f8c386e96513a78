package world

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"
	"sigs.k8s.io/yaml"

	"drover.dev/drover/lab/internal/container"
	"drover.dev/drover/lab/internal/controlplane"
	"drover.dev/drover/lab/internal/internet"
	"drover.dev/drover/lab/internal/labca"
	"drover.dev/drover/lab/internal/run"
	"drover.dev/drover/lab/internal/supplies"
)

const image = internet.RegistryHost + "/busybox:latest"

// install is what docs/getting-started.md has an operator do on the control-plane host.
const install = `cd /root
dpkg -i drover-coordinator_*.deb drover_*.deb drover-agent_*.deb >&2
drover-coordinator init --advertise "$1" --mirror "$2" --software "$3" >&2
systemctl enable --now drover-coordinator
install -D -m 600 /var/lib/drover-coordinator/admin.yaml ~/.config/drover/config.yaml
drover tokens create --role adopt >join.sh
sh join.sh >&2
cat ~/.config/drover/config.yaml`

func (w *World) startReal(ctx context.Context) (err error) {
	if os.Getpid() != 1 {
		return errors.New("real machines need namespaces of their own: start the lab with `drover-lab up`")
	}
	if err := errors.Join(unix.Mount("proc", "/proc", "proc", 0, ""), os.MkdirAll("/run/netns", 0o755), unix.Mount("tmpfs", "/run/netns", "tmpfs", 0, "")); err != nil {
		return fmt.Errorf("set up the lab's mounts: %w", err)
	}
	// On the host's own disk, kubelets would evict every pod once that is 85% full.
	disks := w.lab.Path("machines")
	if err := errors.Join(os.Mkdir(disks, 0o755), unix.Mount("tmpfs", disks, "tmpfs", 0, "size=40g,nr_inodes=4m,mode=755")); err != nil {
		return fmt.Errorf("mount the machines' disks: %w", err)
	}
	if w.supplies, err = w.cache.Machines(ctx); err != nil {
		return err
	}
	if err := w.startInternet(ctx); err != nil {
		return err
	}
	w.say("Booting a machine and running kubeadm init on it")
	if err := controlplane.StartKubeadm(ctx, w.machines, w.supplies.Preinstalled, w.info.Kubeconfig, w.options.ClusterNetwork); err != nil {
		return err
	}
	w.say("Installing the coordinator's deb there, and adopting the host")
	return w.installCoordinator(ctx)
}

func (w *World) startInternet(ctx context.Context) error {
	images := []string{w.supplies.Images}
	if w.options.Flannel {
		flannel, err := w.cache.Flannel(ctx, w.options.Bin)
		if err != nil {
			return err
		}
		images = append(images, flannel)
	}
	ca, caErr := labca.New()
	network, networkErr := internet.New(ctx)
	registry, registryErr := internet.Registry(images...)
	if err := errors.Join(caErr, networkErr, registryErr); err != nil {
		return err
	}
	sites := http.NewServeMux()
	sites.Handle(internet.RegistryHost+"/", registry)
	sites.Handle("mirror."+internet.Domain+"/", http.FileServer(http.Dir(w.supplies.Mirror)))
	w.publish = func(name string, handler http.Handler) (string, error) {
		sites.Handle(name+"."+internet.Domain+"/", handler)
		return "https://" + name + "." + internet.Domain, nil
	}
	w.machines = &container.Fleet{Dir: string(w.lab), Stock: w.supplies.Stock, Internet: network}
	w.backend = w.machines
	return errors.Join(container.WriteSite(string(w.lab), ca.Cert), network.Serve(ctx, ca, sites))
}

func (w *World) installCoordinator(ctx context.Context) error {
	for _, name := range []string{"drover-coordinator", "drover", "drover-agent"} {
		deb := filepath.Join(w.options.Dist, name+"_"+runtime.GOARCH+".deb")
		if err := run.Command(ctx, "cp", deb, filepath.Join(w.machines.Root(controlplane.Host), "root")); err != nil {
			return fmt.Errorf("real machines install Drover's debs: run `make deb` first: %w", err)
		}
	}
	software := fmt.Sprintf("containerd=%s,runc=%s,cni-plugins=%s", supplies.ContainerdVersion, supplies.RuncVersion, supplies.CNIVersion)
	config, err := w.machines.Script(ctx, controlplane.Host, install, controlplane.Host+"."+internet.Domain, "https://mirror."+internet.Domain, software)
	if err != nil {
		return err
	}
	if err := yaml.Unmarshal([]byte(config), &w.info.Drover); err != nil {
		return err
	}
	host, _ := w.machines.Internet.Lookup(controlplane.Host)
	published, err := internet.Router.Publish(ctx, netip.AddrPortFrom(host.Public, 7443))
	w.info.Drover.Servers = []string{"https://" + published.String()}
	w.killLeader = func(ctx context.Context) error {
		_, err := w.machines.Script(ctx, controlplane.Host, "systemctl kill --signal KILL drover-coordinator")
		return err
	}
	return err
}
