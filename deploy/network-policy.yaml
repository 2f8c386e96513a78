# NetworkPolicy's enforcer, sigs.k8s.io/kube-network-policies. `drover-coordinator init` applies this file.
# It runs nowhere until the cluster has a policy: then the coordinator labels each node whose kernel can enforce one.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: drover-network-policy
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drover-network-policy
rules:
  - apiGroups: [""]
    resources: [pods, namespaces]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: drover-network-policy
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: drover-network-policy
subjects:
  - kind: ServiceAccount
    name: drover-network-policy
    namespace: kube-system
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: drover-network-policy
  namespace: kube-system
spec:
  selector:
    matchLabels: {app: drover-network-policy}
  template:
    metadata:
      labels: {app: drover-network-policy}
    spec:
      nodeSelector: {drover.dev/network-policy: enforce}
      # A new node gets its pod network only once this runs.
      hostNetwork: true
      tolerations: [{operator: Exists}]
      priorityClassName: system-node-critical
      serviceAccountName: drover-network-policy
      containers:
        - name: enforcer
          image: registry.k8s.io/networking/kube-network-policies:v0.8.0
          # It requests nothing: machines are sized before they have the label, and it would push a planned pod out.
          args:
            - /bin/netpol
            - --hostname-override=$(NODE_NAME)
            - --nfqueue-id=98
            - --metrics-bind-address=127.0.0.1:9080
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          securityContext:
            privileged: true
          volumeMounts:
            - {name: nri, mountPath: /var/run/nri}
      volumes:
        - name: nri
          hostPath: {path: /var/run/nri, type: DirectoryOrCreate}
