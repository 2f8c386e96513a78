package admission

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"slices"
	"time"

	registration "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apply "k8s.io/client-go/applyconfigurations/admissionregistration/v1"
	applymeta "k8s.io/client-go/applyconfigurations/meta/v1"

	"drover.dev/drover/coordinator/internal/members"
	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/coordinator/internal/store"
	"drover.dev/drover/deploy"
	"drover.dev/drover/pkg/certs"
	"drover.dev/drover/pkg/wake"
)

const (
	// Name is the MutatingWebhookConfiguration's, and the only one that deploy/rbac.yaml allows.
	Name = "drover"
	// SkipLabel on a namespace or a pod keeps the webhook away from it.
	SkipLabel  = "drover.dev/skip-webhook"
	pathPrefix = "/admission/"
	// repairEvery is how soon a configuration that was edited or deleted is put right.
	repairEvery = time.Minute
	// mostAddresses bounds a pod's wait at 2 seconds: the API server calls each in turn, for at least a second.
	mostAddresses = 2
)

// The API server shows no certificate, so a token in the URL keeps strangers from having registries called. The token
// lives in the webhook's configuration, and only its hash here.
const tokenHashes store.Table[string, string] = "admission"

const current = "current"

func isToken(state *store.State, token string) bool {
	hash := tokenHashes.Get(state, current)
	return hash != nil && *hash == certs.Pin([]byte(token))
}

// Install keeps the cluster's webhook configuration in step with the coordinators, until ctx ends.
func (h *Webhook) Install(ctx context.Context) {
	var installed string
	var due time.Time
	wake.Loop(ctx, 5*time.Second, func(ctx context.Context) {
		state := h.Store.State()
		servers := addresses(records.ClusterOf(state).Servers, members.ServersOf(state, h.Store.ID()))
		ca, on := h.CA.PEM(), records.SettingsOf(state).Scheduling.Admits()
		wanted := fmt.Sprint(servers, string(ca), on)
		if wanted == installed && time.Now().Before(due) {
			return
		}
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		installed, due = wanted, time.Now().Add(repairEvery)
		if err := h.install(ctx, servers, ca, on); err != nil && !errors.Is(err, context.Canceled) {
			due = time.Now().Add(5 * time.Second)
			slog.Warn("cannot install the admission webhook", "error", err)
		}
	}, &h.Store.Changed)
}

// addresses chooses where the webhook is called: at the leader, whose successor installs it anew, and at another member
// for the time between the two.
func addresses(all, leaders []string) []string {
	own := slices.DeleteFunc(slices.Clone(all), func(server string) bool { return !slices.Contains(leaders, server) })
	others := slices.DeleteFunc(slices.Clone(all), func(server string) bool { return slices.Contains(leaders, server) })
	first := min(len(own), 1)
	return slices.Concat(own[:first], others, own[first:])[:min(len(all), mostAddresses)]
}

func (h *Webhook) install(ctx context.Context, servers []string, ca []byte, on bool) error {
	configurations := h.View.Client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	live, err := configurations.Get(ctx, Name, metav1.GetOptions{})
	switch {
	case err != nil && !apierrors.IsNotFound(err):
		return err
	case !on && err == nil:
		return configurations.Delete(ctx, Name, metav1.DeleteOptions{})
	case !on:
		return nil
	}
	var token string
	if err == nil && len(live.Webhooks) > 0 && live.Webhooks[0].ClientConfig.URL != nil {
		token = path.Base(*live.Webhooks[0].ClientConfig.URL)
	}
	if !isToken(h.Store.State(), token) {
		token = rand.Text()
		if err := h.Store.Update(ctx, func(tx *store.Tx) error {
			tokenHashes.Put(tx, current, new(certs.Pin([]byte(token))))
			return nil
		}); err != nil {
			return err
		}
	}
	_, err = configurations.Apply(ctx, configuration(servers, token, ca), metav1.ApplyOptions{FieldManager: "drover", Force: true})
	return err
}

// configuration has one webhook for each address, as a webhook takes one URL. Once one has confined a pod, the pod
// names its architecture and the others leave it alone.
func configuration(servers []string, token string, ca []byte) *apply.MutatingWebhookConfigurationApplyConfiguration {
	// With several addresses, one that is silent must leave time for the next.
	timeout := int32(2)
	if len(servers) > 1 {
		timeout = 1
	}
	notSkipped := applymeta.LabelSelectorRequirement().WithKey(SkipLabel).WithOperator(metav1.LabelSelectorOpDoesNotExist)
	notSystem := applymeta.LabelSelectorRequirement().WithKey(corev1.LabelMetadataName).WithOperator(metav1.LabelSelectorOpNotIn).
		WithValues(metav1.NamespaceSystem, deploy.Namespace)
	c := apply.MutatingWebhookConfiguration(Name)
	for i, server := range servers {
		c.WithWebhooks(apply.MutatingWebhook().WithName(fmt.Sprintf("architecture-%d.drover.dev", i+1)).
			WithClientConfig(apply.WebhookClientConfig().WithURL(server + pathPrefix + token).WithCABundle(ca...)).
			WithRules(apply.RuleWithOperations().WithOperations(registration.Create).WithAPIGroups("").WithAPIVersions("v1").WithResources("pods")).
			WithNamespaceSelector(applymeta.LabelSelector().WithMatchExpressions(notSystem, notSkipped)).
			WithObjectSelector(applymeta.LabelSelector().WithMatchExpressions(notSkipped)).
			// Pods that would be left alone anyway do not wait for a coordinator.
			WithMatchConditions(apply.MatchCondition().WithName("no-architecture-stated").WithExpression(fmt.Sprintf(
				"!(has(object.spec.nodeSelector) && %q in object.spec.nodeSelector) && !(has(object.metadata.annotations) && %q in object.metadata.annotations)",
				corev1.LabelArchStable, Annotation))).
			WithFailurePolicy(registration.Ignore).WithTimeoutSeconds(timeout).WithSideEffects(registration.SideEffectClassNone).
			WithAdmissionReviewVersions("v1"))
	}
	return c
}
