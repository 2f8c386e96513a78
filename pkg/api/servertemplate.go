package api

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/crypto/ssh"
)

// The bounds of a boot disk. Below the lower one, the system and a few images leave no room.
const (
	minDiskGiB = 15
	maxDiskGiB = 16384
)

// maxNames bounds each list of things in a cloud account, as every one costs a call to check.
const maxNames = 16

// ServerTemplate is the part of a Template that the cloud's driver applies. A driver refuses what its cloud cannot do.
type ServerTemplate struct {
	Image           string         `json:"image,omitempty" doc:"The cloud's name or ID of an image. Default: Ubuntu 24.04."`
	DiskType        string         `json:"diskType,omitempty" doc:"The cloud's name for the kind of boot disk."`
	DiskGiB         int            `json:"diskGiB,omitempty" doc:"Size of the boot disk. Default: 40. On Hetzner, where the type decides, the least."`
	SSHKeys         []SSHKey       `json:"sshKeys,omitempty" doc:"Public keys, or names of keys that the cloud account holds."`
	Subnets         []string       `json:"subnets,omitempty" doc:"AWS subnets, GCP subnetworks or Hetzner networks. Default: the account's default network."`
	SecurityGroups  []string       `json:"securityGroups,omitempty" doc:"AWS security groups, GCP network tags or Hetzner firewalls, beside Drover's own."`
	Multithreading  *bool          `json:"multithreading,omitempty" doc:"With false, each core runs one thread."`
	InstanceProfile string         `json:"instanceProfile,omitempty" doc:"Name or ARN of an AWS instance profile. Default: none."`
	ServiceAccount  string         `json:"serviceAccount,omitempty" doc:"Address of a GCP service account. Default: none."`
	MetadataAccess  MetadataAccess `json:"metadataAccess,omitempty" doc:"Who can reach the metadata service: host or pods. Only AWS can keep pods out, and does by default."`
}

// MetadataAccess says who on a machine can reach its cloud's metadata service.
type MetadataAccess string

// The choices of MetadataAccess. Pods on the host's network count as the host.
const (
	MetadataForHost MetadataAccess = "host"
	MetadataForPods MetadataAccess = "pods"
)

// SSHKey is a public key in the form of authorized_keys, or the name of a key in the cloud account.
type SSHKey string

// Public returns the key without its comment, or nil if this is a name.
func (k SSHKey) Public() ssh.PublicKey {
	key, _, options, rest, err := ssh.ParseAuthorizedKey([]byte(k))
	if err != nil || len(options)+len(rest) > 0 {
		return nil
	}
	return key
}

// Line returns a public key as its type and its data.
func (k SSHKey) Line() string { return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(k.Public()))) }

// SingleThreaded reports whether multithreading is turned off.
func (t *ServerTemplate) SingleThreaded() bool { return t.Multithreading != nil && !*t.Multithreading }

func (t *ServerTemplate) validateServer(p *Problems) {
	if t.DiskGiB != 0 {
		checkRange(p, "spec.template.diskGiB", t.DiskGiB, minDiskGiB, maxDiskGiB)
	}
	if !slices.Contains([]MetadataAccess{"", MetadataForHost, MetadataForPods}, t.MetadataAccess) {
		p.Add("spec.template.metadataAccess", "%q is not a choice: use host or pods", t.MetadataAccess)
	}
	checkNames(p, "spec.template.subnets", t.Subnets)
	checkNames(p, "spec.template.securityGroups", t.SecurityGroups)
	if len(t.SSHKeys) > maxNames {
		p.Add("spec.template.sshKeys", "%d are too many: give at most %d", len(t.SSHKeys), maxNames)
		return
	}
	for i, key := range t.SSHKeys {
		// The text is left out of the messages, in case it is a secret.
		switch field, text := indexed("spec.template.sshKeys", i), string(key); {
		case strings.Contains(text, "PRIVATE KEY"):
			p.Add(field, "this is a private key: keep it to yourself, and give the line of its .pub file")
		case key.Public() == nil && (text == "" || strings.Contains(text, " AAAA") || strings.ContainsFunc(text, unicode.IsControl)):
			p.Add(field, "this is neither a name nor one whole public key: give the line of a .pub file")
		}
	}
}

// checkNames checks a list of names of things in a cloud account.
func checkNames(p *Problems, field string, names []string) {
	if len(names) > maxNames {
		p.Add(field, "%d are too many: give at most %d", len(names), maxNames)
		return
	}
	for i, name := range names {
		if strings.TrimSpace(name) == "" {
			p.Add(indexed(field, i), "empty: give a name or an ID")
		} else if slices.Contains(names[:i], name) {
			p.Add(indexed(field, i), "%q is given twice: keep one", name)
		}
	}
}
