package doctor

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/component-helpers/auth/rbac/validation"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/deploy"
	"drover.dev/drover/pkg/api"
	"drover.dev/drover/pkg/certs"
)

func (d *Doctor) checkKubernetes(_ context.Context, _ *store.State, r *report) {
	if err := d.View.Trouble(); err != nil {
		r.fail("Start the API server, or correct the coordinator's kubeconfig. The checks of the cluster are left out until then.", "%v", err)
	}
	r.otherwise("Kubernetes %s answers", d.View.Version())
}

func (d *Doctor) checkPermissions(ctx context.Context, _ *store.State, r *report) {
	const fix = "Apply deploy/rbac.yaml of this version of Drover."
	for roles := yaml.NewYAMLToJSONDecoder(bytes.NewReader(deploy.RBAC)); ; {
		// Only a Role or a ClusterRole has rules.
		var role rbacv1.Role
		if err := roles.Decode(&role); errors.Is(err, io.EOF) {
			break
		} else if len(role.Rules) == 0 {
			continue
		}
		missing, err := d.lacks(ctx, &role)
		if err != nil {
			r.fail(fix, "cannot ask what the coordinator may do: %v", err)
			return
		}
		switch {
		case len(missing) == 0:
		case role.Name == deploy.PullSecretsRole:
			r.add(api.Passed, "", "pull secrets are read only where the role %s is bound; other private images count as amd64", role.Name)
		default:
			r.fail(fix, "the coordinator may not %s", some(missing))
		}
	}
	r.otherwise("the coordinator has all that deploy/rbac.yaml grants")
}

func (d *Doctor) lacks(ctx context.Context, role *rbacv1.Role) (missing []string, err error) {
	review := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: role.Namespace}}
	if role.Namespace == "" {
		review.Spec.Namespace = metav1.NamespaceDefault
	}
	if review, err = d.View.Client.AuthorizationV1().SelfSubjectRulesReviews().Create(ctx, review, metav1.CreateOptions{}); err != nil {
		return nil, err
	}
	var held []rbacv1.PolicyRule
	for _, rule := range review.Status.ResourceRules {
		held = append(held, rbacv1.PolicyRule{Verbs: rule.Verbs, APIGroups: rule.APIGroups, Resources: rule.Resources, ResourceNames: rule.ResourceNames})
	}
	_, uncovered := validation.Covers(held, slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return len(rule.Resources) == 0 }))
	for _, rule := range uncovered {
		missing = append(missing, strings.Join(slices.Concat(rule.Verbs, rule.Resources, rule.ResourceNames), " "))
	}
	return missing, nil
}

// checkSigning does what a joining machine does, with a key that is thrown away.
func (d *Doctor) checkSigning(ctx context.Context, _ *store.State, r *report) {
	nobody := &api.Machine{Name: "drover-doctor", Role: api.Worker, Phase: api.Provisioned}
	key, err := certs.NewKey()
	var request []byte
	if err == nil {
		request, err = certs.NewRequest(key, certs.NodeSubject(nobody.Name))
	}
	if err == nil {
		_, err = d.Issue(ctx, nobody, request)
	}
	if err != nil {
		r.fail("Run kube-controller-manager with --cluster-signing-cert-file and --cluster-signing-key-file, as kubeadm does.", "no machine can join: %v", err)
	}
	r.otherwise("the cluster signs kubelets' certificates, so no bootstrap token is needed")
}

func (d *Doctor) checkControlPlane(_ context.Context, s *store.State, r *report) {
	var outside []string
	for _, node := range d.View.Nodes() {
		if m := records.Machines.Get(s, api.MachineName(node.Name)); m == nil || m.Phase.Gone() {
			outside = append(outside, node.Name)
		}
	}
	if len(outside) > 0 {
		r.fail("Install drover-agent on each, and run what `drover tokens create --role adopt` prints.",
			"these nodes are not on the overlay, so logs, exec and DNS can fail: %s", some(outside))
	}
	r.otherwise("every node is on the overlay")
}

// checkCloudController looks for a controller that deletes the NotReady Nodes that it cannot find in its cloud.
func (d *Doctor) checkCloudController(_ context.Context, _ *store.State, r *report) {
	var found []string
	for _, node := range d.View.Nodes() {
		for _, pod := range d.View.PodsOn(api.MachineName(node.Name)) {
			if slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return strings.Contains(c.Name+" "+c.Image, "cloud-controller") }) {
				found = append(found, pod.Namespace+"/"+pod.Name)
			}
		}
	}
	if slices.Sort(found); len(found) > 0 {
		r.warn("Make sure that it runs with --controllers=*,-cloud-node-lifecycle. A deleted Node comes back, but its pods do not.",
			"a cloud controller may delete Drover's nodes while they are NotReady: %s", some(found))
	}
	r.otherwise("no cloud controller runs in the cluster")
}
