package images

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// credentials returns what the pull secrets hold for a repository. Like the kubelet, it passes over a bad secret.
func (i *Inspector) credentials(ctx context.Context, from source, repository name.Repository) (auths []authn.Authenticator) {
	for secretName := range strings.FieldsFuncSeq(from.secrets, func(r rune) bool { return r == '/' }) {
		secret, err := i.secrets.Secrets(from.namespace).Get(ctx, secretName, metav1.GetOptions{})
		if err != nil {
			slog.Info("cannot read a pull secret", "namespace", from.namespace, "name", secretName, "error", err)
			continue
		}
		logins := loginsOf(secret)
		// Backwards, so that a longer path comes before its prefix.
		for _, pattern := range slices.Backward(slices.Sorted(maps.Keys(logins))) {
			if covers(pattern, repository) {
				auths = append(auths, authn.FromConfig(logins[pattern]))
			}
		}
	}
	return auths
}

func loginsOf(secret *corev1.Secret) map[string]authn.AuthConfig {
	var config struct {
		Auths map[string]authn.AuthConfig `json:"auths"`
	}
	var err error
	switch secret.Type {
	case corev1.SecretTypeDockerConfigJson:
		err = json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &config)
	case corev1.SecretTypeDockercfg:
		err = json.Unmarshal(secret.Data[corev1.DockerConfigKey], &config.Auths)
	}
	if err != nil {
		// The error may quote the secret.
		slog.Info("a pull secret is not a Docker configuration", "namespace", secret.Namespace, "name", secret.Name)
	}
	return config.Auths
}

// covers matches as the kubelet does: a host whose labels may be globs, and a prefix of the path.
func covers(pattern string, repository name.Repository) bool {
	host, prefix, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(pattern, "https://"), "http://"), "/")
	if version, rest, _ := strings.Cut(prefix, "/"); version == "v1" || version == "v2" {
		prefix = rest
	}
	if host == "docker.io" {
		host = name.DefaultRegistry
	}
	// A star matches within one label, as it does within one step of a path.
	steps := strings.NewReplacer(".", "/", ":", "/:")
	matches, _ := path.Match(steps.Replace(host), steps.Replace(repository.RegistryStr())) // a bad pattern matches nothing
	return matches && strings.HasPrefix(repository.RepositoryStr(), prefix)
}
