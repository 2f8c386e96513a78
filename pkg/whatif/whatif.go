// Package whatif turns manifests into a problem for the planner, and its plan into a report. It is `drover plan`, for
// the command and for the coordinator alike.
package whatif

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/documents"
)

// Files is the objects that matter to a plan.
type Files struct {
	// Objects holds them as JSON, and Warnings what was passed over that may be a slip.
	Objects  []json.RawMessage
	Warnings []string
	Fleets   []*api.Fleet
	Settings *api.Settings

	objects []object
	byName  map[identity]int
}

type identity struct{ kind, namespace, name string }

type object struct {
	metav1.Object
	kind string
	doc  documents.Document
}

func maker[T any, P interface {
	*T
	metav1.Object
}]() metav1.Object {
	return P(new(T))
}

var kinds = map[schema.GroupKind]func() metav1.Object{
	{Kind: "Pod"}:                                       maker[corev1.Pod],
	{Kind: "ReplicationController"}:                     maker[corev1.ReplicationController],
	{Kind: "LimitRange"}:                                maker[corev1.LimitRange],
	{Kind: "Namespace"}:                                 maker[corev1.Namespace],
	{Kind: "Node"}:                                      maker[corev1.Node],
	{Kind: "PersistentVolume"}:                          maker[corev1.PersistentVolume],
	{Kind: "PersistentVolumeClaim"}:                     maker[corev1.PersistentVolumeClaim],
	{Group: "apps", Kind: "Deployment"}:                 maker[appsv1.Deployment],
	{Group: "apps", Kind: "ReplicaSet"}:                 maker[appsv1.ReplicaSet],
	{Group: "apps", Kind: "StatefulSet"}:                maker[appsv1.StatefulSet],
	{Group: "apps", Kind: "DaemonSet"}:                  maker[appsv1.DaemonSet],
	{Group: "batch", Kind: "Job"}:                       maker[batchv1.Job],
	{Group: "batch", Kind: "CronJob"}:                   maker[batchv1.CronJob],
	{Group: "storage.k8s.io", Kind: "StorageClass"}:     maker[storagev1.StorageClass],
	{Group: "storage.k8s.io", Kind: "CSINode"}:          maker[storagev1.CSINode],
	{Group: "scheduling.k8s.io", Kind: "PriorityClass"}: maker[schedulingv1.PriorityClass],
	{Group: "node.k8s.io", Kind: "RuntimeClass"}:        maker[nodev1.RuntimeClass],
}

// Read decodes the documents whose kinds matter to a plan. Of two with one name the later counts, as in kubectl.
func Read(docs []documents.Document) (*Files, error) {
	f := &Files{byName: map[identity]int{}}
	for _, doc := range docs {
		if err := f.read(doc); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func (f *Files) read(doc documents.Document) error {
	var header metav1.TypeMeta
	if json.Unmarshal(doc.JSON, &header) != nil {
		return doc.Blame(errors.New("this is not a Kubernetes object: it needs an apiVersion and a kind"))
	}
	// The API server's own lists give their items no kind.
	if implied := strings.TrimSuffix(doc.ListKind, "List"); header.Kind == "" && implied != "" && len(doc.JSON) > len("{}") {
		for known := range kinds {
			if known.Kind == implied {
				header.SetGroupVersionKind(known.WithVersion("v1"))
			}
		}
		if header.Kind == "" {
			return nil
		}
		f.Objects = append(f.Objects, fmt.Appendf(nil, `{"apiVersion":%q,"kind":%q,%s`, header.APIVersion, header.Kind, doc.JSON[1:]))
		return f.readObject(doc, header.GroupVersionKind().GroupKind())
	}
	kind := header.GroupVersionKind().GroupKind()
	switch {
	case header.Kind == "":
		f.Warnings = append(f.Warnings, doc.Source+": this has no kind, and is passed over")
		return nil
	case kind.Group == "drover.dev":
		f.Objects = append(f.Objects, doc.JSON)
		return f.readOurs(doc)
	case kinds[kind] != nil:
		f.Objects = append(f.Objects, doc.JSON)
		return f.readObject(doc, kind)
	}
	// A custom resource may share a kind's name, but its group has a dot.
	for known := range kinds {
		if strings.EqualFold(known.Kind, kind.Kind) && !strings.Contains(kind.Group, ".") {
			return doc.Blame(api.Invalid("kind", "there is no %s in %q: write kind: %s and apiVersion: %s",
				kind.Kind, header.APIVersion, known.Kind, known.WithVersion("v1").GroupVersion()))
		}
	}
	if hasContainers.Match(doc.JSON) {
		f.Warnings = append(f.Warnings, fmt.Sprintf("%s: this has containers, but the kind %q is not known, so its pods are not in the plan", doc.Source, kind.Kind))
	}
	return nil
}

var hasContainers = regexp.MustCompile(`"containers"\s*:\s*\[`)

func (f *Files) readOurs(doc documents.Document) error {
	fleet, settings, err := Ours(doc)
	if err != nil {
		return doc.Blame(err)
	}
	if f.Settings = cmp.Or(settings, f.Settings); fleet != nil {
		fleet.Default()
		f.Fleets = append(slices.DeleteFunc(f.Fleets, func(other *api.Fleet) bool { return other.Metadata.Name == fleet.Metadata.Name }), fleet)
	}
	return nil
}

func (f *Files) readObject(doc documents.Document, kind schema.GroupKind) error {
	o := object{kinds[kind](), kind.Kind, doc}
	warnings, err := decode(doc, o.Object)
	if f.Warnings = append(f.Warnings, warnings...); err != nil {
		return err
	}
	if o.GetName() == "" {
		if o.GetGenerateName() == "" {
			return doc.Blame(api.Invalid("metadata.name", "missing: give the %s a name", o.kind))
		}
		o.SetName(fmt.Sprint(o.GetGenerateName(), len(f.objects)))
	}
	o.SetNamespace(cmp.Or(o.GetNamespace(), metav1.NamespaceDefault))
	id := identity{o.kind, o.GetNamespace(), o.GetName()}
	if i, twice := f.byName[id]; twice {
		f.Warnings = append(f.Warnings, fmt.Sprintf("%s: this %s %s replaces the one at %s", doc.Source, o.kind, o.GetName(), f.objects[i].doc.Source))
		f.objects[i] = o
	} else {
		f.byName[id], f.objects = len(f.objects), append(f.objects, o)
	}
	return nil
}

// all returns the objects of one type.
func all[T metav1.Object](f *Files) (list []T) {
	for _, o := range f.objects {
		if typed, ok := o.Object.(T); ok {
			list = append(list, typed)
		}
	}
	return list
}
