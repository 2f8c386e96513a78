package api

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnAccountThatCouldLeakOrMisleadIsRefused(t *testing.T) {
	for _, tc := range []struct {
		name    string
		account Account
		field   string
	}{
		{"a plain account", Account{Provider: AWS}, ""},
		{"plain HTTP to this host", Account{Provider: Hetzner, Endpoint: "http://127.0.0.1:8080/v1"}, ""},
		{"plain HTTP to another", Account{Provider: Hetzner, Endpoint: "http://api.example.com"}, "endpoint"},
		{"a password in the endpoint", Account{Provider: Hetzner, Endpoint: "https://me:secret@api.example.com"}, "endpoint"}, //nolint:gosec // made up
		{"an endpoint without its metadata service", Account{Provider: GCP, Endpoint: "https://api.example.com"}, "metadataEndpoint"},
		{"ambient with stored credentials", Account{Provider: AWS, Ambient: true}, "credentials"},
		{"a profile that would be ignored", Account{Provider: AWS, Profile: "admin"}, "profile"},
		{"a project that would be ignored", Account{Provider: AWS, Project: "mine"}, "project"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := AccountRequest{Account: tc.account, Credentials: Credentials{Token: "secret"}}
			r.Name = "main"
			got := fmt.Sprint(r.Validate())
			if field, _, _ := strings.Cut(strings.TrimPrefix(got, "<nil>"), ":"); field != tc.field || strings.Contains(got+fmt.Sprintf("%+v", r), "Token:secret") {
				t.Errorf("got %s, want a problem with %q", got, tc.field)
			}
		})
	}
}

func TestAnSSHKeyIsANameOrOneWholePublicKey(t *testing.T) {
	const key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA"
	for text, valid := range map[SSHKey]bool{
		"my laptop": true, key + " me@laptop\r\n": true, SSHKey(key[:40]): false, key + "\n" + key: false, `command="sh" ` + key: false,
		"": false, "-----BEGIN OPENSSH PRIVATE KEY-----": false,
	} {
		var p Problems
		if (&ServerTemplate{SSHKeys: []SSHKey{text}}).validateServer(&p); (len(p) == 0) != valid {
			t.Errorf("%q gave %v", text, p)
		}
	}
}
