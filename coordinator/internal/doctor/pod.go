package doctor

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"drover.dev/drover/coordinator/internal/records"
	"drover.dev/drover/deploy"
	"drover.dev/drover/pkg/api"
)

// tests writes the name of each test that passes to the container's status, which does not depend on logs working.
// A new node's kube-proxy may start after the pod does, so each has some tries.
const tests = `try() {
	name=$1 until=$(($(date +%s) + 30))
	shift
	until timeout 5 "$@" </dev/null >/dev/null 2>&1; do [ "$(date +%s)" -lt $until ] && sleep 1 || return 0; done
	echo "$name" >>/dev/termination-log
}
try services nc -w 3 "$KUBERNETES_SERVICE_HOST" "$KUBERNETES_SERVICE_PORT" -e true
try dns nslookup -type=a "kubernetes.default.svc.$1"
try egress nc -w 3 "$2" "$3" -e true`

// lastLine ends a log that fills many packets of the full size.
const lastLine = "20000"

func trialPod(trial *api.Trial, domain string) *corev1.Pod {
	host, port, _ := net.SplitHostPort(trial.Egress) // Start has checked it
	container := func(name string, script ...string) []corev1.Container {
		return []corev1.Container{{
			Name: name, Image: trial.Image, Command: append([]string{"sh", "-c"}, script...),
			SecurityContext: &corev1.SecurityContext{AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}},
		}}
	}
	return &corev1.Pod{
		Name: string(trial.Machine), Annotations: map[string]string{api.AnnotationDoNotDisrupt: "true"},
		Spec: corev1.PodSpec{
			NodeName: string(trial.Machine), RestartPolicy: corev1.RestartPolicyNever, AutomountServiceAccountToken: new(false),
			Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}}, TerminationGracePeriodSeconds: new(int64(0)),
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot: new(true), RunAsUser: new(int64(65534)), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
			// Kubernetes would read $(NAME) and $$ in a command itself.
			InitContainers: container("tests", strings.ReplaceAll(tests, "$(", "$$("), "sh", domain, host, port),
			Containers:     container("logs", "seq "+lastLine+"; exec sleep 3600"),
		},
	}
}

// test runs the pod and returns what it found, or nil while that may still change. With late it waits no longer.
func (d *Doctor) test(ctx context.Context, trial *api.Trial, m *api.Machine, late bool) []api.Finding {
	pods := d.View.Client.CoreV1().Pods(deploy.DoctorNamespace)
	pod, err := pods.Get(ctx, string(trial.Machine), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		pod, err = pods.Create(ctx, trialPod(trial, records.ClusterOf(d.Store.State()).Network.Domain), metav1.CreateOptions{})
	}
	var state corev1.ContainerState
	if err == nil && len(pod.Status.InitContainerStatuses) > 0 {
		state = pod.Status.InitContainerStatuses[0].State
	}
	r := &report{check: "pod"}
	if state.Terminated == nil || state.Terminated.ExitCode != 0 {
		if late || state.Terminated != nil {
			r.fail("Check that machines can pull the image, or name another busybox with --image.", "the pod did not run its tests: %s", stuck(state, err))
		}
		return r.findings
	}
	log, err := pods.GetLogs(pod.Name, &corev1.PodLogOptions{Container: "logs"}).DoRaw(ctx)
	logged := err == nil && bytes.HasSuffix(log, []byte(lastLine+"\n"))
	paths := d.Presence.Of(m.ID, time.Now()).Paths
	if !late && (!logged || len(paths) == 0) {
		return nil
	}
	passed := strings.Fields(state.Terminated.Message)
	verdict := func(check string, ok bool, good, bad, fix string) {
		if r.check = check; ok {
			r.add(api.Passed, "", "%s", good)
		} else {
			r.fail(fix, "%s", bad)
		}
	}
	verdict("services", slices.Contains(passed, "services"), "a pod reaches the API server's Service", "a pod cannot reach the API server's Service",
		"Check that kube-proxy runs on new nodes, and that the control plane is adopted.")
	verdict("dns", slices.Contains(passed, "dns"), "a pod resolves a Service's name", "a pod cannot resolve a Service's name",
		"Check that CoreDNS runs on a node that is on the overlay.")
	verdict("egress", slices.Contains(passed, "egress"), "a pod reaches "+trial.Egress, "a pod cannot reach "+trial.Egress,
		"Check the Fleet's route to the internet, or name another host with --egress.")
	verdict("logs", logged, fmt.Sprintf("%d KiB of logs came through the overlay", len(log)>>10), fmt.Sprintf("the pod's logs cannot be read in full: %v", err),
		"Adopt every control-plane host, and see `drover network`.")
	return append(r.findings, pathFindings(paths)...)
}

func stuck(state corev1.ContainerState, err error) string {
	switch {
	case err != nil:
		return err.Error()
	case state.Waiting != nil:
		return cmp.Or(state.Waiting.Message, state.Waiting.Reason)
	case state.Terminated != nil:
		return fmt.Sprintf("%s %s", state.Terminated.Reason, state.Terminated.Message)
	}
	return "it has not finished"
}

// pathFindings go by the agent's probes, which may not be fragmented.
func pathFindings(paths []api.Path) []api.Finding {
	const fix = "See \"A path is down or relayed\" in docs/troubleshooting.md."
	r := report{check: "mtu"}
	for _, path := range paths {
		switch {
		case path.State == api.Down:
			r.fail(fix, "the path to %s is down", path.To)
		case path.State == api.Relayed || path.MTU < api.OverlayMTU:
			r.warn(fix, "the path to %s is %s, and takes %d bytes of the overlay's %d", path.To, path.State, path.MTU, api.OverlayMTU)
		default:
			r.add(api.Passed, "", "the path to %s is direct, and takes %d bytes", path.To, path.MTU)
		}
	}
	if len(paths) == 0 {
		r.fail(fix, "the machine has no path to another")
	}
	return r.findings
}
