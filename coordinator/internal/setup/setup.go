// Package setup is `drover-coordinator init`: it studies a cluster and makes a coordinator's data directory.
package setup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"drover.dev/drover/coordinator/internal/access"
	"drover.dev/drover/coordinator/internal/config"
	"drover.dev/drover/coordinator/internal/kube"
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
	// Advertise holds the names or addresses at which machines reach the coordinator, each with an optional port.
	Advertise               []string
	Overlay, Pods, Services netip.Prefix
	WireGuardPort           uint16
	APIServer               string
	SandboxImage            string
	// Software overrides the versions of components.
	Software map[string]string
}

// Init makes the data directory. If it fails, it can be run again.
func Init(ctx context.Context, o Options) (*records.Cluster, error) {
	if entries, err := os.ReadDir(string(o.Dir)); len(entries) > 0 {
		return nil, fmt.Errorf("%s is not empty, and may hold the keys to running machines: use another --data-dir", o.Dir)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	servers, err := serverURLs(o.Advertise, o.Listen)
	if err != nil {
		return nil, err
	}
	admin, clientset, err := kube.Connect(o.Kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("%w: pass an administrator's with --kubeconfig", err)
	}
	cluster, err := study(ctx, clientset, o)
	if err != nil {
		return nil, err
	}
	cluster.Servers = servers
	kubeconfig, err := grant(ctx, admin, clientset)
	if err != nil {
		return nil, err
	}
	if err := Write(ctx, o, cluster, kubeconfig); err != nil {
		leftovers, _ := filepath.Glob(filepath.Join(string(o.Dir), "*"))
		for _, path := range leftovers {
			err = errors.Join(err, os.RemoveAll(path))
		}
		return nil, err
	}
	return cluster, nil
}

func serverURLs(advertise []string, listen string) ([]string, error) {
	_, port, err := net.SplitHostPort(listen)
	if err != nil {
		return nil, fmt.Errorf("--listen %q is not an address: write one such as :7443", listen)
	}
	if len(advertise) == 0 {
		return nil, errors.New("--advertise is missing: give the DNS name or address at which machines reach this host")
	}
	var servers []string
	for _, address := range advertise {
		host := strings.TrimSuffix(strings.TrimPrefix(address, "https://"), "/")
		if _, _, err := net.SplitHostPort(host); err != nil {
			host = net.JoinHostPort(strings.Trim(host, "[]"), port)
		}
		if u, err := url.Parse("https://" + host); err != nil || u.Host != host || u.Hostname() == "" {
			return nil, fmt.Errorf("--advertise %q is not a host: write one such as drover.example.com or 203.0.113.7:7443", address)
		}
		servers = append(servers, "https://"+host)
	}
	return servers, nil
}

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

// Write makes the store and the files beside it.
func Write(ctx context.Context, o Options, cluster *records.Cluster, kubeconfig []byte) (err error) {
	if err := os.MkdirAll(string(o.Dir), 0o700); err != nil {
		return err
	}
	rawKey := seal.Generate()
	key, err := seal.NewKey(rawKey)
	if err != nil {
		return err
	}
	o.Member = store.MemberID(records.RandomID(8))
	member := store.Config{Dir: string(o.Dir), ID: o.Member, Address: strings.TrimPrefix(cluster.Servers[0], "https://")}
	if err := store.Create(member, nil); err != nil {
		return err
	}
	s, err := store.Open(member)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	token, err := Seed(ctx, s, key, cluster)
	if err != nil {
		return err
	}
	ca, err := pki.Load(s.State(), key)
	if err != nil {
		return err
	}
	admin, adminErr := yaml.Marshal(client.Config{Servers: cluster.Servers, Token: token, CA: string(ca.PEM())})
	settings, settingsErr := yaml.Marshal(o.Config)
	write := func(file config.File, data []byte) error { return os.WriteFile(o.Dir.Path(file), data, 0o600) }
	return errors.Join(adminErr, settingsErr, write(config.SealKey, rawKey), write(config.Kubeconfig, kubeconfig),
		write(config.CACert, ca.PEM()), write(config.AdminFile, admin), write(config.ConfigFile, settings))
}
