package hetzner

import (
	"net/http"
	"slices"

	"github.com/hetznercloud/hcloud-go/v2/hcloud"
	"github.com/hetznercloud/hcloud-go/v2/hcloud/schema"
	"golang.org/x/crypto/ssh"

	"drover.dev/drover/pkg/api"
)

func (a *API) sshKeys() []schema.SSHKey {
	a.mu.Lock()
	defer a.mu.Unlock()
	return slices.Clone(a.keys)
}

func (a *API) holdsKey(id int64) bool {
	return slices.ContainsFunc(a.sshKeys(), func(k schema.SSHKey) bool { return k.ID == id })
}

// Leftovers names all that was made through the API and is still there, but for servers and snapshots.
func (a *API) Leftovers() (names []string) {
	for _, firewall := range a.Firewalls() {
		names = append(names, "firewall "+firewall.Name)
	}
	for _, key := range a.sshKeys()[1:] {
		names = append(names, "SSH key "+key.Name)
	}
	return names
}

func (a *API) listSSHKeys(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	page(w, r, "ssh_keys", slices.DeleteFunc(a.sshKeys(), func(k schema.SSHKey) bool {
		return !selection(r)(k.Name, k.Labels) || query.Has("fingerprint") && query.Get("fingerprint") != k.Fingerprint
	}))
}

func (a *API) createSSHKey(w http.ResponseWriter, r *http.Request) {
	key, ok := decode[schema.SSHKey](w, r)
	if !ok {
		return
	}
	public := api.SSHKey(key.PublicKey).Public()
	if public == nil {
		invalid(w, "invalid input in field 'public_key'")
		return
	}
	key.ID, key.Fingerprint = a.NextID(), ssh.FingerprintLegacyMD5(public)
	a.mu.Lock()
	defer a.mu.Unlock()
	if slices.ContainsFunc(a.keys, func(k schema.SSHKey) bool { return k.Name == key.Name || k.Fingerprint == key.Fingerprint }) {
		refuse(w, http.StatusConflict, hcloud.ErrorCodeUniquenessError, "SSH key not unique")
		return
	}
	a.keys = append(a.keys, key)
	reply(w, http.StatusCreated, schema.SSHKeyCreateResponse{SSHKey: key})
}

func (a *API) deleteSSHKey(w http.ResponseWriter, r *http.Request) {
	if !a.holdsKey(pathID(r)) {
		notFound(w)
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.keys = slices.DeleteFunc(a.keys, func(k schema.SSHKey) bool { return k.ID == pathID(r) })
	w.WriteHeader(http.StatusNoContent)
}
