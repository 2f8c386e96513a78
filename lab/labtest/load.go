package labtest

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"drover.dev/drover/lab/internal/controlplane"
)

// steady is three replicas behind a Service, of which a budget keeps two. httpd goes on serving through its grace
// period, as a server that drains its connections does.
const steady = `apiVersion: apps/v1
kind: Deployment
metadata: {name: steady}
spec:
  replicas: 3
  selector: {matchLabels: {app: steady}}
  template:
    metadata: {labels: {app: steady}}
    spec:
      terminationGracePeriodSeconds: 4
      nodeSelector: {drover.dev/fleet: %s}
      containers:
        - name: steady
          image: %s
          command: [sh, -c, 'echo served >/tmp/index.html; exec httpd -f -p 8080 -h /tmp']
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, timeoutSeconds: 5}
          resources: {requests: {cpu: 100m, memory: 64Mi}}
---
apiVersion: v1
kind: Service
metadata: {name: steady}
spec:
  selector: {app: steady}
  ports: [{port: 80, targetPort: 8080}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: steady}
spec:
  minAvailable: 2
  selector: {matchLabels: {app: steady}}
`

// The client's first request waits for kube-proxy to learn of the Service. It stops by itself after five minutes.
const (
	firstRequest = `rm -f /run/load.stop; curl -fsS -m 2 --retry 30 --retry-delay 1 --retry-all-errors "http://$0/"`
	requests     = `until [ -e /run/load.stop ] || [ $SECONDS -gt 300 ]; do curl -fsS -m 10 "http://$0/" 2>&1; sleep 0.1; done`
)

// Answers is what a client got from a Service.
type Answers struct {
	Served int
	Failed []string
}

// Load runs a three-replica Service on a Fleet of real machines, and asks it some ten times a second, each time on a
// new connection, until stop is called. stop also removes the Service.
func (l *Lab) Load(ctx context.Context, fleet string) (stop func() (Answers, error), err error) {
	address, err := l.Try(`kubectl apply -f - >&2; kubectl rollout status deployment steady --timeout 2m >&2
		kubectl get service steady -o jsonpath='{.spec.clusterIP}'`, fmt.Sprintf(steady, fleet, l.Image))
	if err != nil {
		return nil, err
	}
	if out, err := l.Exec(ctx, controlplane.Host, "bash", "-c", firstRequest, address).CombinedOutput(); err != nil {
		return nil, fmt.Errorf("the Service never answered: %w: %s", err, out)
	}
	var out strings.Builder
	client := l.Exec(ctx, controlplane.Host, "bash", "-c", requests, address)
	client.Stdout = &out
	return func() (a Answers, err error) {
		err = errors.Join(l.Exec(ctx, controlplane.Host, "touch", "/run/load.stop").Run(), client.Wait())
		for line := range strings.Lines(out.String()) {
			if line = strings.TrimSpace(line); line == "served" {
				a.Served++
			} else {
				a.Failed = append(a.Failed, line)
			}
		}
		_, deleteErr := l.Try("kubectl delete deployment,service,pdb steady", "")
		return a, errors.Join(err, deleteErr)
	}, client.Start()
}
