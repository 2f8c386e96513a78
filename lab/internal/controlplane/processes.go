// Package controlplane starts the lab's Kubernetes: with kubeadm on a real machine, or as plain processes.
package controlplane

import (
	"context"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"drover.dev/drover/lab/internal/labca"
	"drover.dev/drover/lab/internal/run"
	"drover.dev/drover/lab/internal/supplies"
)

// The cluster's ranges. The pods' has room for 8,192 nodes.
const (
	PodCIDR     = "10.128.0.0/11"
	ServiceCIDR = "10.96.0.0/12"
)

// FreeAddress returns an address on loopback that nothing listens on.
func FreeAddress(ctx context.Context) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}

// Client returns an administrator's client.
func Client(kubeconfig string) (kubernetes.Interface, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS, config.ContentType = -1, "application/vnd.kubernetes.protobuf"
	return kubernetes.NewForConfig(config)
}

// Processes is a control plane with no node.
type Processes struct {
	// Server is the API server's URL.
	Server  string
	running []*run.Process
}

// Stop ends the processes.
func (p *Processes) Stop() {
	for _, process := range p.running {
		process.Kill()
	}
}

// StartProcesses runs etcd, the API server, the controller manager and the scheduler, with their files and logs in dir.
func StartProcesses(ctx context.Context, cache supplies.Cache, dir, kubeconfig string) (p *Processes, err error) {
	bin, binErr := cache.Kubernetes(ctx, supplies.KubernetesVersion)
	etcd, etcdErr := cache.Etcd(ctx)
	api, apiErr := FreeAddress(ctx)
	client, clientErr := FreeAddress(ctx)
	peer, peerErr := FreeAddress(ctx)
	p = &Processes{Server: "https://" + api}
	_, writeErr := writeCredentials(dir, kubeconfig, p.Server)
	if err := errors.Join(binErr, etcdErr, apiErr, clientErr, peerErr, writeErr); err != nil {
		return p, err
	}
	start := func(program, flags string, more ...string) error {
		cmd := exec.CommandContext(ctx, program, append(strings.Fields(flags), more...)...)
		cmd.Dir = dir
		process, err := run.Start(cmd, filepath.Join(dir, filepath.Base(program)+".log"))
		if err == nil {
			p.running = append(p.running, process)
		}
		return err
	}
	_, port, _ := net.SplitHostPort(api)
	if err := errors.Join(
		start(etcd, fmt.Sprintf(etcdFlags, client, peer)),
		start(filepath.Join(bin, "kube-apiserver"), fmt.Sprintf(apiServerFlags, port, client)),
	); err != nil {
		return p, err
	}
	admin, err := Client(kubeconfig)
	if err != nil {
		return p, err
	}
	if err := await(ctx, "the API server", func(ctx context.Context) error {
		return admin.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	}); err != nil {
		return p, err
	}
	if err := errors.Join(
		start(filepath.Join(bin, "kube-controller-manager"), controllerManagerFlags, "--kubeconfig", kubeconfig),
		start(filepath.Join(bin, "kube-scheduler"), "--leader-elect=false --secure-port=0", "--kubeconfig", kubeconfig),
	); err != nil {
		return p, err
	}
	return p, awaitControllers(ctx, admin)
}

const (
	etcdFlags = `--data-dir=etcd --unsafe-no-fsync --log-level=warn --listen-client-urls=http://%[1]s --advertise-client-urls=http://%[1]s
		--listen-peer-urls=http://%[2]s --initial-advertise-peer-urls=http://%[2]s --initial-cluster=default=http://%[2]s`
	apiServerFlags = `--bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --secure-port=%s --etcd-servers=http://%s
		--tls-cert-file=admin.crt --tls-private-key-file=admin.key --client-ca-file=ca.crt --authorization-mode=Node,RBAC
		--enable-admission-plugins=NodeRestriction --allow-privileged --service-cluster-ip-range=` + ServiceCIDR + `
		--service-account-issuer=https://kubernetes.default.svc --service-account-key-file=ca.key --service-account-signing-key-file=ca.key`
	controllerManagerFlags = `--leader-elect=false --secure-port=0 --use-service-account-credentials --allocate-node-cidrs --cluster-cidr=` + PodCIDR + `
		--root-ca-file=ca.crt --cluster-signing-cert-file=ca.crt --cluster-signing-key-file=ca.key --service-account-private-key-file=ca.key
		--flex-volume-plugin-dir=flex`
)

func writeCredentials(dir, kubeconfig, server string) (*labca.CA, error) {
	ca, err := labca.New()
	if err != nil {
		return nil, err
	}
	admin, err := ca.Issue(pkix.Name{CommonName: "admin", Organization: []string{"system:masters"}})
	err = errors.Join(err, os.MkdirAll(dir, 0o700))
	for name, data := range map[string][]byte{"ca.crt": ca.Cert, "ca.key": ca.Key, "admin.crt": admin.Cert, "admin.key": admin.Key} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	return ca, errors.Join(err, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"lab": {Server: server, CertificateAuthorityData: ca.Cert}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"lab": {ClientCertificateData: admin.Cert, ClientKeyData: admin.Key}},
		Contexts:       map[string]*clientcmdapi.Context{"lab": {Cluster: "lab", AuthInfo: "lab"}},
		CurrentContext: "lab",
	}, kubeconfig))
}

func awaitControllers(ctx context.Context, admin kubernetes.Interface) error {
	return await(ctx, "the controller manager", func(ctx context.Context) error {
		_, accountErr := admin.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		_, caErr := admin.CoreV1().ConfigMaps(metav1.NamespaceSystem).Get(ctx, "kube-root-ca.crt", metav1.GetOptions{})
		return errors.Join(accountErr, caErr)
	})
}

func await(ctx context.Context, what string, check func(context.Context) error) (last error) {
	err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, 3*time.Minute, true, func(ctx context.Context) (bool, error) {
		last = check(ctx)
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("%s did not come up: %w", what, errors.Join(err, last))
	}
	return nil
}
