// Package kubelet sets up containerd and the kubelet, and keeps them running.
package kubelet

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"github.com/google/renameio/v2"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"drover.dev/drover/agent/internal/files"
	"drover.dev/drover/agent/internal/software"
	"drover.dev/drover/agent/internal/state"
	"drover.dev/drover/agent/internal/units"
	"drover.dev/drover/pkg/agentapi"
	"drover.dev/drover/pkg/certs"
)

// CredentialFile is where the kubelet keeps its client certificate and key as it rotates them.
const CredentialFile = Root + "/pki/kubelet-client-current.pem" //nolint:gosec // a path

// Node runs one host's containerd and kubelet.
type Node struct {
	Dir       state.Dir
	Client    *agentapi.Client
	Installer *software.Installer

	// These are set once a unit's files have changed, until it has been restarted.
	staleContainerd, staleKubelet bool
	// registered is when the kubelet was last restarted for its lost Node.
	registered time.Time
}

// RestConfig returns the kubelet's own access to the cluster.
func RestConfig(k *agentapi.Kubelet) *rest.Config {
	return &rest.Config{Host: k.APIServer, CAData: k.ClusterCA, CertFile: CredentialFile, KeyFile: CredentialFile}
}

// Own records the directories that containerd and the kubelet will fill as Drover's.
func (n *Node) Own() error {
	return n.Dir.Own(Root, containerdRoot, "/var/log/pods", "/var/log/containers", "/var/lib/cni")
}

// Prepare does all that needs no overlay, side by side: downloads, files, the kubelet's certificate and containerd.
func (n *Node) Prepare(ctx context.Context, d *agentapi.Desired, nvidia bool) error {
	if !d.Kubelet.NodeLost {
		n.registered = time.Time{}
	} else if time.Since(n.registered) > time.Minute {
		n.registered, n.staleKubelet = time.Now(), true
	}
	var steps errgroup.Group
	var installed, certified bool
	install := func(component agentapi.Component) (bool, error) {
		return n.Installer.Ensure(ctx, component, d.Kubelet.Software[component])
	}
	steps.Go(func() (err error) {
		installed, err = install(agentapi.ComponentKubelet)
		return err
	})
	steps.Go(func() (err error) {
		certified, err = n.ensureCredential(ctx, d)
		return err
	})
	steps.Go(func() error {
		var runc errgroup.Group
		runc.Go(func() error {
			_, err := install(agentapi.ComponentRunc)
			return err
		})
		installed, installErr := install(agentapi.ComponentContainerd)
		written, writeErr := files.Ensure(n.Dir.Path("containerd.toml"), containerdConfig(d.Kubelet, n.Dir.Path("mirrors"), nvidia), 0o600)
		n.staleContainerd = n.staleContainerd || installed || written
		if err := errors.Join(runc.Wait(), installErr, writeErr, writeMirrors(n.Dir.Path("mirrors"), d.Kubelet.Mirrors)); err != nil {
			return err
		}
		return run(ctx, units.Containerd, &n.staleContainerd)
	})
	written, writeErr := n.writeFiles(d)
	err := errors.Join(writeErr, steps.Wait())
	n.staleKubelet = n.staleKubelet || installed || certified || written
	return err
}

// Start runs the kubelet. The overlay must be up, because the kubelet listens on its address.
func (n *Node) Start(ctx context.Context) error { return run(ctx, units.Kubelet, &n.staleKubelet) }

func run(ctx context.Context, unit units.Unit, stale *bool) error {
	err := units.Run(ctx, unit, *stale)
	*stale = *stale && err != nil
	return err
}

func (n *Node) writeFiles(d *agentapi.Desired) (changed bool, err error) {
	caFile := n.Dir.Path("cluster-ca.crt")
	config, err := kubeletConfig(d, caFile, resolvConf())
	if err != nil {
		return false, err
	}
	for path, content := range map[string][]byte{
		caFile:                     d.Kubelet.ClusterCA,
		n.Dir.Path("kubelet.json"): config,
		n.Dir.Path("kubelet.env"):  environment(d),
		n.Dir.Path("kubeconfig"):   fmt.Appendf(nil, kubeconfig, d.Kubelet.APIServer, caFile, CredentialFile),
	} {
		written, err := files.Ensure(path, content, 0o600)
		if changed = changed || written; err != nil {
			return changed, err
		}
	}
	return changed, nil
}

// ensureCredential gets the kubelet a certificate when it has none that it could renew by itself.
func (n *Node) ensureCredential(ctx context.Context, d *agentapi.Desired) (changed bool, err error) {
	subject := certs.NodeSubject(d.Name)
	have, err := tls.LoadX509KeyPair(CredentialFile, CredentialFile)
	if err == nil && time.Now().Before(have.Leaf.NotAfter) && have.Leaf.Subject.CommonName == subject.CommonName {
		return false, nil
	}
	key, err := certs.NewKey()
	if err != nil {
		return false, err
	}
	request, err := certs.NewRequest(key, subject)
	if err != nil {
		return false, err
	}
	certificate, err := n.Client.KubeletCertificate(ctx, request)
	if err != nil {
		return false, err
	}
	// The kubelet rotates by moving a link, and refuses to if it finds a plain file.
	const first = Root + "/pki/kubelet-client-first.pem"
	if _, err := files.Ensure(first, append(certificate, key...), 0o600); err != nil {
		return false, err
	}
	return true, renameio.Symlink(first, CredentialFile)
}
