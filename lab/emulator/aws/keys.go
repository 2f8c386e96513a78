package aws

import (
	"encoding/base64"
	"slices"

	"drover.dev/drover/pkg/api"
)

type keyPair struct {
	region api.Region
	name   string
	tags   map[string]string
}

func (a *API) keyPair(region api.Region, name string) *keyPair {
	if at := slices.IndexFunc(a.keyPairs, func(k *keyPair) bool { return k.region == region && k.name == name }); at >= 0 {
		return a.keyPairs[at]
	}
	return nil
}

func (a *API) describeKeyPairs(r *request) (xml, *refusal) {
	var rows []row
	for _, k := range a.keyPairs {
		if k.region == r.region {
			rows = append(rows, row{fields: map[string]string{"key-name": k.name}, tags: k.tags, body: text("keyName", k.name) + tagSet(k.tags)})
		}
	}
	return r.describe("keySet", rows)
}

func (a *API) importKeyPair(r *request) (xml, *refusal) {
	if material, err := base64.StdEncoding.DecodeString(r.Get("PublicKeyMaterial")); err != nil || api.SSHKey(material).Public() == nil {
		return "", refuse("InvalidKey.Format", "the key is not in OpenSSH public key format")
	}
	if a.keyPair(r.region, r.Get("KeyName")) != nil {
		return "", refuse("InvalidKeyPair.Duplicate", "the key pair already exists")
	}
	a.keyPairs = append(a.keyPairs, &keyPair{region: r.region, name: r.Get("KeyName"), tags: r.tags("key-pair")})
	return text("keyName", r.Get("KeyName")), nil
}

func (a *API) deleteKeyPair(r *request) (xml, *refusal) {
	doomed := a.keyPair(r.region, r.Get("KeyName"))
	a.keyPairs = slices.DeleteFunc(a.keyPairs, func(k *keyPair) bool { return k == doomed })
	return text("return", true), nil
}
