# Runs a member on each node that has the label drover.dev/coordinator, after init.yaml. See docs/availability.md.
#
# Members use their hosts' network, DNS and disk, so that they depend on nothing that Drover provides.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: drover-coordinator
  namespace: drover-system
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: drover-coordinator}
  # One at a time, and the next only when this one has caught up.
  minReadySeconds: 5
  updateStrategy:
    rollingUpdate: {maxUnavailable: 1}
  template:
    metadata:
      labels: {app.kubernetes.io/name: drover-coordinator}
    spec:
      hostNetwork: true
      dnsPolicy: Default
      automountServiceAccountToken: false
      priorityClassName: system-cluster-critical
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: drover.dev/coordinator, operator: Exists}
                  - {key: drover.dev/fleet, operator: DoesNotExist}
      tolerations:
        - operator: Exists
      initContainers:
        - name: join
          image: drover.dev/drover-coordinator:0.1.0
          args: [join, --if-new, --server=$(MEMBER), --seal-key=/run/drover-join/seal.key, --advertise=$(HOST_IP)]
          env:
            - name: HOST_IP
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
            - name: MEMBER
              valueFrom: {secretKeyRef: {name: drover-join, key: server, optional: true}}
          securityContext: &confined
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: data, mountPath: /var/lib/drover-coordinator}
            - {name: join, mountPath: /run/drover-join, readOnly: true}
      containers:
        - name: coordinator
          image: drover.dev/drover-coordinator:0.1.0
          ports:
            - {name: api, containerPort: 7443}
          # There is no liveness probe: a member that waits for a majority must be left to wait.
          readinessProbe:
            httpGet: {path: /readyz, port: api, scheme: HTTPS}
            periodSeconds: 2
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext: *confined
          volumeMounts:
            - {name: data, mountPath: /var/lib/drover-coordinator}
      volumes:
        - name: data
          hostPath: {path: /var/lib/drover-coordinator, type: DirectoryOrCreate}
        # Needed only while a member joins.
        - name: join
          secret: {secretName: drover-join, optional: true, defaultMode: 0400}
