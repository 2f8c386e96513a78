package images

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"slices"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"drover.dev/drover/pkg/api"
)

// mostBytes is the largest manifest that registries take.
const mostBytes = 4 << 20

var (
	errNoName  = errors.New("that is not an image's name")
	errSilent  = errors.New("its registry did not answer in time")
	errNoLinux = errors.New("it names no Linux platform")
)

// plainWord is an architecture that can go into a node selector.
var plainWord = regexp.MustCompile(`^[a-z0-9]{1,20}$`)

type found struct {
	digest v1.Hash
	archs  []api.Arch
}

// lookUp tries each credential that the pod has for the registry, and then none.
func (i *Inspector) lookUp(ctx context.Context, from source, ref name.Reference, before found) (answer found, err error) {
	if _, pinned := ref.(name.Digest); pinned && before.archs != nil {
		return before, nil
	}
	for _, auth := range append(i.credentials(ctx, from, ref.Context()), authn.Anonymous) {
		answer, err = fetch(ref, before, remote.WithContext(ctx), remote.WithAuth(auth), remote.WithTransport(bounded{i.transport}),
			remote.WithRetryPredicate(func(error) bool { return false }), remote.WithRetryStatusCodes())
		if err == nil || errors.Is(err, errNoLinux) {
			return answer, err
		}
	}
	slog.Info("cannot inspect an image", "image", from.image, "error", err)
	// The pod's author reads this and chose the host, so nothing of what the host said is passed on.
	refusal, refused := errors.AsType[*transport.Error](err)
	switch {
	case refused && (refusal.StatusCode == http.StatusUnauthorized || refusal.StatusCode == http.StatusForbidden):
		return answer, errors.New("its registry denies access: check the name and the pod's imagePullSecrets")
	case refused:
		return answer, fmt.Errorf("its registry answers %d %s", refusal.StatusCode, http.StatusText(refusal.StatusCode))
	case ctx.Err() != nil:
		return answer, errSilent
	}
	return answer, errors.New("the coordinator cannot read from its registry, and has logged why")
}

func fetch(ref name.Reference, before found, options ...remote.Option) (found, error) {
	// Docker Hub counts a GET of a manifest as a pull, but not a HEAD.
	if before.archs != nil {
		if head, err := remote.Head(ref, options...); err == nil && head.Digest == before.digest {
			return before, nil
		}
	}
	manifest, err := remote.Get(ref, options...)
	if err != nil {
		return found{}, err
	}
	platforms, err := platformsOf(manifest)
	if err != nil {
		return found{}, err
	}
	answer := found{digest: manifest.Digest}
	for _, p := range platforms {
		if p != nil && p.OS == "linux" && plainWord.MatchString(p.Architecture) {
			answer.archs = append(answer.archs, api.Arch(p.Architecture))
		}
	}
	slices.Sort(answer.archs)
	if answer.archs = slices.Compact(answer.archs); answer.archs == nil {
		return answer, errNoLinux
	}
	return answer, nil
}

func platformsOf(manifest *remote.Descriptor) (platforms []*v1.Platform, err error) {
	if !manifest.MediaType.IsIndex() {
		image, err := manifest.Image()
		if err != nil {
			return nil, err
		}
		config, err := image.ConfigFile()
		if err != nil {
			return nil, err
		}
		return []*v1.Platform{config.Platform()}, nil
	}
	index, err := v1.ParseIndexManifest(bytes.NewReader(manifest.Manifest))
	if err != nil {
		return nil, err
	}
	for _, entry := range index.Manifests {
		platforms = append(platforms, entry.Platform)
	}
	return platforms, nil
}

// bounded keeps a registry from filling the coordinator's memory.
type bounded struct{ http.RoundTripper }

func (b bounded) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := b.RoundTripper.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, mostBytes)
	}
	return response, err
}
