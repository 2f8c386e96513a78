// Package fakekube is a Kubernetes in memory, for tests on a virtual clock, where no real process can take part, and for
// clusters too large for a real API server on one small host.
//
// It serves any built-in kind to real clients, and has a crude scheduler and ReplicaSet controller. What depends on
// Kubernetes' own behaviour is tested in the lab instead.
package fakekube

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"

	"drover.dev/drover/pkg/wake"
)

// Object is any object of Kubernetes' API.
type Object interface {
	runtime.Object
	metav1.Object
}

// resource is a plural such as "pods".
type resource string

type event struct {
	Type     watch.EventType `json:"type"`
	Object   Object          `json:"object"`
	resource resource
}

// Cluster holds the objects. A stored object is never changed, only replaced.
type Cluster struct {
	// PodRange, if set, gives each new Node a /24.
	PodRange netip.Prefix

	changed wake.Signal

	mu      sync.Mutex
	objects map[resource]map[types.NamespacedName]Object
	events  []event
	down    bool
	// lastSecond is created just before the next cordon.
	lastSecond Object
	evictions  []string
	nodesMade  uint32
}

// New returns an empty cluster.
func New() *Cluster { return &Cluster{objects: map[resource]map[types.NamespacedName]Object{}} }

var kinds = sync.OnceValue(func() map[schema.GroupVersionResource]schema.GroupVersionKind {
	all := map[schema.GroupVersionResource]schema.GroupVersionKind{}
	for kind := range scheme.Scheme.AllKnownTypes() {
		plural, _ := meta.UnsafeGuessKindToResource(kind)
		all[plural] = kind
	}
	return all
})

func kindOf(o Object) (schema.GroupVersionKind, resource) {
	found, _, err := scheme.Scheme.ObjectKinds(o)
	if err != nil {
		panic(err)
	}
	plural, _ := meta.UnsafeGuessKindToResource(found[0])
	return found[0], resource(plural.Resource)
}

func keyOf(o Object) types.NamespacedName {
	return types.NamespacedName{Namespace: o.GetNamespace(), Name: o.GetName()}
}

func clone[T Object](o T) T { return o.DeepCopyObject().(T) }

// record stores or removes an object, with the lock held.
func (c *Cluster) record(what watch.EventType, o Object) Object {
	o = clone(o)
	kind, res := kindOf(o)
	o.GetObjectKind().SetGroupVersionKind(kind)
	o.SetResourceVersion(strconv.Itoa(len(c.events) + 1))
	if c.objects[res] == nil {
		c.objects[res] = map[types.NamespacedName]Object{}
	}
	if what == watch.Added {
		o.SetName(cmp.Or(o.GetName(), fmt.Sprintf("%s%05d", o.GetGenerateName(), len(c.events))))
		o.SetUID(types.UID("uid-" + o.GetResourceVersion()))
		o.SetCreationTimestamp(metav1.Now())
	}
	if c.objects[res][keyOf(o)] = o; what == watch.Deleted {
		delete(c.objects[res], keyOf(o))
	}
	c.events = append(c.events, event{Type: what, Object: o, resource: res})
	c.changed.Notify()
	return o
}

func (c *Cluster) create(o Object) (Object, error) {
	if _, res := kindOf(o); c.objects[res][keyOf(o)] != nil {
		return nil, apierrors.NewAlreadyExists(schema.GroupResource{Resource: string(res)}, o.GetName())
	}
	if node, ok := o.(*corev1.Node); ok && c.PodRange.IsValid() {
		first := binary.BigEndian.Uint32(c.PodRange.Addr().AsSlice()) + c.nodesMade<<8
		node.Spec.PodCIDRs, c.nodesMade = []string{net.IP(binary.BigEndian.AppendUint32(nil, first)).String() + "/24"}, c.nodesMade+1
	}
	return c.record(watch.Added, o), nil
}

func (c *Cluster) sorted(res resource) []Object {
	keys := slices.SortedFunc(maps.Keys(c.objects[res]), func(a, b types.NamespacedName) int {
		if a.Namespace != b.Namespace {
			return strings.Compare(a.Namespace, b.Namespace)
		}
		return strings.Compare(a.Name, b.Name)
	})
	objects := make([]Object, len(keys))
	for i, key := range keys {
		objects[i] = c.objects[res][key]
	}
	return objects
}

// Pointer is the pointer to a kind's struct, such as *corev1.Pod.
type Pointer[T any] interface {
	*T
	Object
}

func (c *Cluster) all[T any, P Pointer[T]]() (list []P) {
	_, res := kindOf(P(new(T)))
	for _, o := range c.sorted(res) {
		list = append(list, o.(P))
	}
	return list
}

// All returns the objects of a kind by name. They must not be changed.
func (c *Cluster) All[T any, P Pointer[T]]() []P {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.all[T, P]()
}

// Edit changes an object, and reports whether it exists.
func (c *Cluster) Edit[T any, P Pointer[T]](namespace, name string, edit func(P)) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, res := kindOf(P(new(T)))
	o, found := c.objects[res][types.NamespacedName{Namespace: namespace, Name: name}].(P)
	if found {
		o = clone(o)
		edit(o)
		c.record(watch.Modified, o)
	}
	return found
}

// Put creates an object, or replaces the one of its name.
func (c *Cluster) Put(o Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, err := c.create(o); err != nil {
		_, res := kindOf(o)
		o = clone(o)
		o.SetUID(c.objects[res][keyOf(o)].GetUID())
		c.record(watch.Modified, o)
	}
}

// Delete removes an object, if it is there.
func (c *Cluster) Delete(o Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, res := kindOf(o); c.objects[res][keyOf(o)] != nil {
		c.record(watch.Deleted, c.objects[res][keyOf(o)])
	}
}

var errDown = errors.New("connection refused")

// SetDown cuts every client off, or lets them in again. The cluster's own controllers carry on.
func (c *Cluster) SetDown(down bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.down = down
	c.changed.Notify()
}

// PutBeforeCordon creates an object at the last moment before a node is next cordoned.
func (c *Cluster) PutBeforeCordon(o Object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastSecond = o
}

// Evictions returns the namespace and name of every pod that has been evicted.
func (c *Cluster) Evictions() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.evictions)
}
