package internet

import (
	"net/http"
	"path"
	"path/filepath"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"

	"drover.dev/drover/lab/internal/supplies"
)

// RegistryHost is where the lab's images are.
const RegistryHost = "registry." + Domain

// Registry serves the images of OCI layouts for pulling. Every tag of a name is the same image.
func Registry(layouts ...string) (http.Handler, error) {
	type image struct {
		dir string
		v1.Descriptor
	}
	images := map[string]image{}
	for _, dir := range layouts {
		index, err := layout.ImageIndexFromPath(dir)
		if err != nil {
			return nil, err
		}
		manifest, err := index.IndexManifest()
		if err != nil {
			return nil, err
		}
		for _, descriptor := range manifest.Manifests {
			images[descriptor.Annotations[supplies.ImageName]] = image{dir, descriptor}
		}
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/v2/" {
			return
		}
		// The path is /v2/NAME/manifests/TAG or /v2/NAME/blobs/DIGEST.
		kind := path.Dir(r.URL.Path)
		found, known := images[path.Base(path.Dir(kind))]
		if !known {
			http.NotFound(w, r)
			return
		}
		digest := strings.TrimPrefix(path.Base(r.URL.Path), "sha256:")
		if path.Base(kind) == "manifests" {
			digest = found.Digest.Hex
			w.Header().Set("Content-Type", string(found.MediaType))
		}
		w.Header().Set("Docker-Content-Digest", "sha256:"+digest)
		http.ServeFile(w, r, filepath.Join(found.dir, "blobs", "sha256", digest))
	}), nil
}
