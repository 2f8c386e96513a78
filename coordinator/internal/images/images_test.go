package images

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"drover.dev/drover/lab/fakekube"
	"drover.dev/drover/lab/imagestest"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/planner"
	"drover.dev/drover/pkg/platforms"
)

type fixture struct {
	*testing.T
	*Inspector
	registry *imagestest.Registry
	cluster  *fakekube.Cluster
}

func run(t *testing.T, test func(f fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := fixture{T: t, registry: imagestest.New(), cluster: fakekube.New()}
		f.Inspector = New(f.registry, kubernetes.NewForConfigOrDie(f.cluster.Config()).CoreV1())
		f.registry.Push(t, "registry.invalid/amd", "amd64")
		f.registry.Push(t, "registry.invalid/arm", "arm64")
		f.registry.Push(t, "registry.invalid/both", "arm64", "amd64")
		test(f)
		time.Sleep(lookupTime)
	})
}

func podOf(images ...string) *corev1.Pod {
	pod := &corev1.Pod{Namespace: "team"}
	for _, image := range images {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Image: image})
	}
	return pod
}

func (f fixture) inspect(pod *corev1.Pod) planner.Images {
	f.Await(context.Background(), []*corev1.Pod{pod})
	return f.Of(pod)
}

func (f fixture) want(pod *corev1.Pod, unknown string, archs ...api.Arch) {
	f.Helper()
	got := f.inspect(pod)
	if !slices.Equal(got.Archs, archs) || !strings.Contains(got.Unknown, unknown) || unknown == "" && got.Unknown != "" {
		f.Errorf("%v: got %+v, want %v and %q", platforms.Images(pod), got, archs, unknown)
	}
}

func TestAPodRunsWhereAllItsImagesDo(t *testing.T) {
	run(t, func(f fixture) {
		f.want(podOf("registry.invalid/amd"), "", api.AMD64)
		f.want(podOf("registry.invalid/both"), "", api.AMD64, api.ARM64)
		f.want(podOf("registry.invalid/amd", "registry.invalid/arm"), "")
		f.want(podOf("registry.invalid/both", "registry.invalid/absent"), "registry.invalid/absent cannot be inspected: its registry answers 404")
		f.want(podOf("registry.invalid/absent", "registry.invalid/arm"), "", api.ARM64)
		f.want(podOf("Not An Image"), "not an image's name")
		withInit := podOf("registry.invalid/both")
		withInit.Spec.InitContainers = podOf("registry.invalid/arm").Spec.Containers
		f.want(withInit, "", api.ARM64)
	})
}

func TestAnswersAreCachedAndOutlastAnOutageButNotAMovedTag(t *testing.T) {
	run(t, func(f fixture) {
		var pulls atomic.Int32
		var down atomic.Bool
		f.registry.Before = func(w http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/manifests/") {
				pulls.Add(1)
			}
			if down.Load() {
				w.WriteHeader(http.StatusBadGateway)
			}
			return down.Load()
		}
		pod := podOf("registry.invalid/arm")
		for range 30 {
			f.want(pod, "", api.ARM64)
			time.Sleep(time.Minute)
		}
		if pulls.Load() != 1 {
			f.Errorf("an unchanged image was pulled %d times, want 1", pulls.Load())
		}
		down.Store(true)
		f.want(pod, "", api.ARM64)
		down.Store(false)
		f.registry.Push(t, "registry.invalid/arm", "amd64", "arm64")
		time.Sleep(time.Minute)
		f.Of(pod)
		synctest.Wait()
		f.want(pod, "", api.AMD64, api.ARM64)
	})
}

func TestASilentRegistryHoldsUpOnlyItsOwnPodsAndOnlyBriefly(t *testing.T) {
	run(t, func(f fixture) {
		f.registry.Before = func(_ http.ResponseWriter, r *http.Request) bool {
			if r.URL.Host == "silent.invalid" {
				<-r.Context().Done()
			}
			return false
		}
		for i := range 3 * perRegistry {
			f.Of(podOf(fmt.Sprint("silent.invalid/app", i)))
		}
		start := time.Now()
		f.want(podOf("registry.invalid/arm"), "", api.ARM64)
		if time.Since(start) > 0 {
			f.Errorf("another registry's pod waited %s", time.Since(start))
		}
		f.want(podOf("silent.invalid/app0"), "has not answered yet")
		if waited := time.Since(start); waited != Patience || f.Asking(podOf("silent.invalid/app0")) {
			f.Errorf("waited %s, want %s and no more", waited, Patience)
		}
	})
}

func TestPullSecretsOpenARegistryForTheirOwnNamespace(t *testing.T) {
	run(t, func(f fixture) {
		f.registry.Before = func(w http.ResponseWriter, r *http.Request) bool {
			if user, password, _ := r.BasicAuth(); user == "robot" && password == "right" {
				return false
			}
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			http.Error(w, "words of the registry", http.StatusUnauthorized)
			return true
		}
		secret := func(name string, kind corev1.SecretType, key, data string) {
			f.cluster.Put(&corev1.Secret{Namespace: "team", Name: name, Type: kind, Data: map[string][]byte{key: []byte(data)}})
		}
		auth := base64.StdEncoding.EncodeToString([]byte("robot:right"))
		secret("good", corev1.SecretTypeDockerConfigJson, corev1.DockerConfigJsonKey, `{"auths":{"https://registry.invalid":{"auth":"`+auth+`"}}}`)
		secret("old", corev1.SecretTypeDockercfg, corev1.DockerConfigKey, `{"registry.invalid":{"username":"robot","password":"right"}}`)
		secret("wrong", corev1.SecretTypeDockerConfigJson, corev1.DockerConfigJsonKey, `{"auths":{"registry.invalid":{"username":"robot","password":"wrong"}}}`)
		secret("elsewhere", corev1.SecretTypeDockerConfigJson, corev1.DockerConfigJsonKey, `{"auths":{"other.invalid":{"auth":"`+auth+`"}}}`)
		secret("garbled", corev1.SecretTypeDockerConfigJson, corev1.DockerConfigJsonKey, `{`)
		with := func(namespace string, secrets ...string) *corev1.Pod {
			pod := podOf("registry.invalid/arm")
			for _, name := range secrets {
				pod.Namespace, pod.Spec.ImagePullSecrets = namespace, append(pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
			}
			return pod
		}
		f.want(with("team", "absent", "garbled", "wrong", "good"), "", api.ARM64)
		f.want(with("team", "old"), "", api.ARM64)
		for _, pod := range []*corev1.Pod{with("team"), with("team", "elsewhere"), with("others", "old")} {
			if f.want(pod, "denies access"); strings.Contains(f.Of(pod).Unknown, "words of") {
				f.Error("the registry's own words were passed on")
			}
		}
	})
}

func TestWhichRepositoriesALoginCovers(t *testing.T) {
	for _, tc := range []struct {
		pattern, image string
		want           bool
	}{
		{"https://index.docker.io/v1/", "nginx", true},
		{"docker.io", "team/app", true},
		{"*.example.com", "eu.example.com/app", true},
		{"*.example.com", "a.eu.example.com/app", false},
		{"example.com", "example.com.evil.invalid/app", false},
		{"example.com", "example.com:5000/app", false},
		{"example.com:5000", "example.com:5000/app", true},
		{"example.com/team", "example.com/team/app", true},
		{"example.com/team", "example.com/other/app", false},
	} {
		ref, err := name.ParseReference(tc.image)
		if err != nil || covers(tc.pattern, ref.Context()) != tc.want {
			t.Errorf("%s covers %s: want %t (%v)", tc.pattern, tc.image, tc.want, err)
		}
	}
}

// The addresses are only parsed, never dialled.
func TestMetadataAddressesAreNoRegistries(t *testing.T) {
	for address, allowed := range map[string]bool{
		"169.254.0.1:80": false, "[::ffff:169.254.0.1]:443": false, "[fe80::1%eth0]:443": false, "[" + awsMetadata6.String() + "]:80": false,
		"10.0.0.7:5000": true, "127.0.0.1:5000": true,
	} {
		if err := checkAddress(address); (err == nil) != allowed {
			t.Errorf("%s: %v, want allowed = %t", address, err, allowed)
		}
	}
}
