package images

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/platforms"
)

// mostBytes is the largest manifest that registries take.
const mostBytes = 4 << 20

var (
	errNoName = errors.New("that is not an image's name")
	errSilent = errors.New("its registry did not answer in time")
)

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
		if err == nil || errors.Is(err, platforms.ErrNoLinux) {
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
	archs, err := platforms.Of(manifest)
	return found{digest: manifest.Digest, archs: archs}, err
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
