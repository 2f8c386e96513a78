// Package setup makes a coordinator's data directory: for a new cluster, for a further member, or from a backup.
package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"drover.dev/drover/coordinator/internal/access"
	"drover.dev/drover/coordinator/internal/config"
	"drover.dev/drover/coordinator/internal/kube"
	"drover.dev/drover/coordinator/internal/peer"
	"drover.dev/drover/coordinator/internal/pki"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/seal"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/client"
)

// Options are the operator's choices. What is left empty is read from the cluster.
type Options struct {
	Dir config.Dir
	config.Config
	// Kubeconfig is an administrator's. It is used once and not kept.
	Kubeconfig string
	// SealKey is a file with the key, or empty for a new one.
	SealKey string
	// Advertise holds the names or addresses at which machines reach the coordinator, each with an optional port.
	Advertise               []string
	Overlay, Pods, Services netip.Prefix
	WireGuardPort           uint16
	APIServer               string
	SandboxImage            string
	// Software overrides the versions of components.
	Software map[string]string
}

const defaultPort = "7443"

// Init makes the data directory. If it fails, it can be run again.
func Init(ctx context.Context, o Options) (cluster *records.Cluster, err error) {
	err = o.fill(func() error {
		admin, clientset, err := o.connect()
		if err != nil {
			return err
		}
		if cluster, err = study(ctx, clientset, o); err != nil {
			return err
		}
		cluster.Servers = o.Servers
		kubeconfig, err := grant(ctx, admin, clientset)
		if err != nil {
			return err
		}
		if err := preparePodNetwork(ctx, admin, clientset); err != nil {
			return err
		}
		key, err := seal.NewKey(seal.Generate())
		if o.SealKey != "" {
			key, err = seal.ReadKey(o.SealKey)
		}
		if err != nil {
			return err
		}
		return o.create(ctx, key, kubeconfig, nil, func(s *store.Store) (client.Config, error) {
			token, err := Seed(ctx, s, key, cluster)
			if err != nil {
				return client.Config{}, err
			}
			return client.Config{Servers: cluster.Servers, Token: token, CA: string(pki.StoredPEM(s.State()))}, nil
		})
	})
	return cluster, err
}

func (o *Options) connect() (*rest.Config, kubernetes.Interface, error) {
	admin, clientset, err := kube.Connect(o.Kubeconfig)
	if err != nil {
		return nil, nil, fmt.Errorf("%w: pass an administrator's with --kubeconfig", err)
	}
	return admin, clientset, nil
}

func newGroup() peer.Group { return peer.Group(records.RandomID(12)) }

func (o *Options) resolveAddresses() error {
	_, port, err := net.SplitHostPort(o.Listen)
	if err != nil {
		return fmt.Errorf("--listen %q is not an address: write one such as :7443", o.Listen)
	}
	if len(o.Advertise) == 0 {
		return errors.New("--advertise is missing: give the DNS name or address at which machines reach this host")
	}
	for _, address := range o.Advertise {
		host, err := hostPort("--advertise", address, port)
		if err != nil {
			return err
		}
		o.Servers = append(o.Servers, "https://"+host)
	}
	o.Address, err = hostPort("--member-address", cmp.Or(o.Address, o.Advertise[0]), port)
	return err
}

func hostPort(flag, address, port string) (string, error) {
	host := strings.TrimSuffix(strings.TrimPrefix(address, "https://"), "/")
	if _, _, err := net.SplitHostPort(host); err != nil {
		host = net.JoinHostPort(strings.Trim(host, "[]"), port)
	}
	if u, err := url.Parse("https://" + host); err != nil || u.Host != host || !hostName.MatchString(u.Hostname()) {
		return "", fmt.Errorf("%s %q is not a host: write one such as drover.example.com or 203.0.113.7:7443", flag, address)
	}
	return host, nil
}

var hostName = regexp.MustCompile(`^[A-Za-z0-9._:-]+$`)

// Seed fills an empty store, and returns the administrator's token.
func Seed(ctx context.Context, s *store.Store, key *seal.Key, cluster *records.Cluster) (token string, err error) {
	if err := s.CatchUp(ctx); err != nil {
		return "", err
	}
	err = s.Update(ctx, func(tx *store.Tx) error {
		records.PutCluster(tx, cluster)
		issued, err := access.Issue(tx, api.AccessTokenSpec{Name: "admin", Role: api.Admin, TTL: new(api.Duration)}, time.Now())
		token = issued.Token
		return errors.Join(err, pki.Create(tx, key, time.Now()))
	})
	return token, err
}
