package api

import (
	"strings"
	"testing"
)

func TestMirrors(t *testing.T) {
	for _, tc := range []struct{ host, mirror, want string }{
		{"docker.io", "https://mirror.example.com:5000/hub", ""},
		{"../../etc", "https://mirror.example.com", "not a registry"},
		{"https://docker.io", "https://mirror.example.com", "not a registry"},
		{"docker.io", "mirror.example.com", "not a mirror"},
		{"docker.io", "https://me:secret@mirror.example.com", "drover registries login"},
	} {
		var p Problems
		(&Registries{Mirrors: map[RegistryHost][]string{RegistryHost(tc.host): {tc.mirror}}}).validate(&p)
		if said := p.Error(); (said == "") != (tc.want == "") || !strings.Contains(said, tc.want) || strings.Contains(said, "secret") {
			t.Errorf("%s from %s: got %q, want %q", tc.host, tc.mirror, said, tc.want)
		}
	}
}
