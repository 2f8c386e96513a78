package fakekube

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httputil"
	"regexp"
	"slices"
	"strconv"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"drover.dev/drover/pkg/wake"
)

// Version is what the cluster says that it runs.
const Version = "1.34.3"

// Config returns what a client needs to reach the cluster.
func (c *Cluster) Config() *rest.Config {
	return &rest.Config{Host: "http://kubernetes.invalid", Transport: c, QPS: -1, ContentType: "application/json"}
}

var pathPattern = regexp.MustCompile(`^/(?:api|apis/([^/]+))/([^/]+)(?:/namespaces/([^/]+))?/([^/]+)(?:/([^/]+))?(?:/([^/]+))?$`)

type request struct {
	*http.Request
	kind     schema.GroupVersionKind
	resource resource
	key      types.NamespacedName
	sub      string
	body     []byte
}

func (r request) blank() Object {
	o, _ := scheme.Scheme.New(r.kind)
	o.GetObjectKind().SetGroupVersionKind(r.kind)
	return o.(Object)
}

func (r request) selects(o Object) bool {
	set := fields.Set{"metadata.name": o.GetName()}
	if pod, ok := o.(*corev1.Pod); ok {
		set["spec.nodeName"], set["status.phase"] = pod.Spec.NodeName, string(pod.Status.Phase)
	}
	query := r.URL.Query()
	labelled, err := labels.Parse(query.Get("labelSelector"))
	return err == nil && labelled.Matches(labels.Set(o.GetLabels())) &&
		(r.key.Namespace == "" || r.key.Namespace == o.GetNamespace()) && fields.ParseSelectorOrDie(query.Get("fieldSelector")).Matches(set)
}

func respond(status int, body io.ReadCloser) *http.Response {
	return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: body}
}

func answer(value any, err error) (*http.Response, error) {
	code := http.StatusOK
	if err != nil {
		refusal, ok := errors.AsType[*apierrors.StatusError](err)
		if !ok {
			refusal = apierrors.NewBadRequest(err.Error())
		}
		status := refusal.Status()
		status.Kind, status.APIVersion = "Status", "v1"
		value, code = status, int(status.Code)
	}
	data, err := json.Marshal(value)
	return respond(code, io.NopCloser(bytes.NewReader(data))), err
}

// Handler serves the cluster to other processes.
func (c *Cluster) Handler() http.Handler {
	return &httputil.ReverseProxy{Transport: c, Rewrite: func(*httputil.ProxyRequest) {}, FlushInterval: -1}
}

// RoundTrip answers a client's request.
func (c *Cluster) RoundTrip(raw *http.Request) (*http.Response, error) {
	r := request{Request: raw}
	if raw.Body != nil {
		r.body, _ = io.ReadAll(raw.Body)
	}
	if raw.Header.Get("Content-Type") == runtime.ContentTypeProtobuf {
		o, err := runtime.Decode(scheme.Codecs.UniversalDeserializer(), r.body)
		if err != nil {
			return answer(nil, err)
		}
		r.body, _ = json.Marshal(o) // every API type can be
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.down || raw.Context().Err() != nil {
		return nil, cmp.Or(raw.Context().Err(), errDown)
	}
	if raw.URL.Path == "/version" {
		return answer(version.Info{GitVersion: "v" + Version}, nil)
	}
	match := pathPattern.FindStringSubmatch(raw.URL.Path)
	if match == nil {
		return answer(nil, apierrors.NewNotFound(schema.GroupResource{}, raw.URL.Path))
	}
	r.kind = kinds()[schema.GroupVersionResource{Group: match[1], Version: match[2], Resource: match[4]}]
	r.resource, r.key, r.sub = resource(match[4]), types.NamespacedName{Namespace: match[3], Name: match[5]}, match[6]
	if raw.URL.Query().Get("watch") == "true" {
		return respond(http.StatusOK, c.watch(r)), nil
	}
	return answer(c.handle(r))
}

func (c *Cluster) handle(r request) (any, error) {
	old := c.objects[r.resource][r.key]
	switch {
	case r.key.Name == "" && r.Method == http.MethodGet:
		return map[string]any{
			"apiVersion": r.kind.GroupVersion().String(), "kind": r.kind.Kind + "List",
			"metadata": metav1.ListMeta{ResourceVersion: strconv.Itoa(len(c.events))},
			"items":    slices.DeleteFunc(c.sorted(r.resource), func(o Object) bool { return !r.selects(o) }),
		}, nil
	case r.key.Name == "", old == nil && r.Header.Get("Content-Type") == string(types.ApplyPatchType):
		o := r.blank()
		if err := json.Unmarshal(r.body, o); err != nil {
			return nil, err
		}
		o.SetNamespace(r.key.Namespace)
		return c.create(o)
	case old == nil:
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: string(r.resource)}, r.key.Name)
	case r.Method == http.MethodGet:
		return old, nil
	case r.Method == http.MethodDelete:
		return c.record(watch.Deleted, old), nil
	case r.sub == "binding":
		return c.bind(old.(*corev1.Pod), r.body)
	case r.sub == "eviction":
		return c.evict(old.(*corev1.Pod), r.body)
	}
	return c.update(r, old)
}

func (c *Cluster) update(r request, old Object) (Object, error) {
	before, err := json.Marshal(old)
	if err != nil {
		return nil, err
	}
	after, o := r.body, r.blank()
	switch types.PatchType(r.Header.Get("Content-Type")) {
	case types.MergePatchType:
		after, err = jsonpatch.MergePatch(before, r.body)
	case types.StrategicMergePatchType, types.ApplyPatchType:
		after, err = strategicpatch.StrategicMergePatch(before, r.body, o)
	case types.JSONPatchType:
		var patch jsonpatch.Patch
		if patch, err = jsonpatch.DecodePatch(r.body); err == nil {
			after, err = patch.Apply(before)
		}
	}
	if err := errors.Join(err, json.Unmarshal(after, o)); err != nil {
		return nil, err
	}
	if v := o.GetResourceVersion(); v != "" && v != old.GetResourceVersion() {
		return nil, apierrors.NewConflict(schema.GroupResource{Resource: string(r.resource)}, r.key.Name, errors.New("the object has been modified"))
	}
	if same, _ := json.Marshal(o); bytes.Equal(same, before) {
		return old, nil
	}
	if node, ok := o.(*corev1.Node); ok && node.Spec.Unschedulable && c.lastSecond != nil {
		c.record(watch.Added, c.lastSecond)
		c.lastSecond = nil
	}
	return c.record(watch.Modified, o), nil
}

// watch is called with the lock held.
func (c *Cluster) watch(r request) io.ReadCloser {
	next, _ := strconv.Atoi(r.URL.Query().Get("resourceVersion"))
	var pending []event
	if r.URL.Query().Get("sendInitialEvents") == "true" {
		next = len(c.events)
		for _, o := range c.sorted(r.resource) {
			pending = append(pending, event{Type: watch.Added, Object: o, resource: r.resource})
		}
		mark := r.blank()
		mark.SetResourceVersion(strconv.Itoa(next))
		mark.SetAnnotations(map[string]string{metav1.InitialEventsAnnotationKey: "true"})
		pending = append(pending, event{Type: watch.Bookmark, Object: mark, resource: r.resource})
	}
	reader, writer := io.Pipe()
	ctx, cancel := context.WithCancel(r.Context())
	context.AfterFunc(ctx, func() { _ = writer.Close() })
	changed, stop := wake.Listen(&c.changed)
	go func() {
		defer cancel()
		defer stop()
		for encoder := json.NewEncoder(writer); ctx.Err() == nil; pending = nil {
			c.mu.Lock()
			down := c.down
			pending, next = append(pending, c.events[next:]...), len(c.events)
			c.mu.Unlock()
			if down {
				return
			}
			for _, e := range pending {
				if e.resource == r.resource && (e.Type == watch.Bookmark || r.selects(e.Object)) && encoder.Encode(e) != nil {
					return
				}
			}
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
	}()
	return reader
}
