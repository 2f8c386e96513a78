# The coordinator's identity and all that it may do. `drover-coordinator init` applies this file.
apiVersion: v1
kind: Namespace
metadata:
  name: drover-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: drover-coordinator
  namespace: drover-system
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: drover-coordinator
  namespace: drover-system
  annotations:
    kubernetes.io/service-account.name: drover-coordinator
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drover-coordinator
rules:
  # See what needs room.
  - apiGroups: [""]
    resources: [pods, namespaces, persistentvolumes, persistentvolumeclaims, resourcequotas]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  # Put a pod on the machine that was bought for it.
  - apiGroups: [""]
    resources: [pods/binding]
    verbs: [create]
  # Start a pod's successor before the pod is evicted.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch, delete]
  # Read a pod's pull secrets, to ask its registry which architectures its images have.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  # Keep the admission webhook pointed at the coordinators.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [drover]
    verbs: [get, create, patch, delete]
  # Say on a pod or a node what was decided, and show the Events of a node.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, create, patch]
  # Lift the startup taint, cordon, and remove the Node of a deleted machine.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, patch, delete]
  # Drain a node whose agent is gone.
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  # Find the API server on an adopted host.
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    resourceNames: [kubernetes]
    verbs: [get]
  # Show a cloud machine's public address on its Node.
  - apiGroups: [""]
    resources: [nodes/status]
    verbs: [patch]
  # See whether network policies must be enforced.
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  # Let `drover doctor` read how Services and the pod network are set up.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kube-proxy, kube-flannel-cfg, calico-config]
    verbs: [get]
  - apiGroups: [crd.projectcalico.org]
    resources: [ippools]
    verbs: [list]
  # Get kubelets their certificates.
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests]
    verbs: [create, list, watch]
  - apiGroups: [certificates.k8s.io]
    resources: [certificatesigningrequests/approval]
    verbs: [update]
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [kubernetes.io/kube-apiserver-client-kubelet, kubernetes.io/kubelet-serving]
    verbs: [approve]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: drover-coordinator
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: drover-coordinator
subjects:
  - kind: ServiceAccount
    name: drover-coordinator
    namespace: drover-system
---
# `drover doctor --live` runs an unprivileged pod here.
apiVersion: v1
kind: Namespace
metadata:
  name: drover-doctor
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: drover-doctor
  namespace: drover-doctor
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, delete]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: drover-doctor
  namespace: drover-doctor
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: drover-doctor
subjects:
  - kind: ServiceAccount
    name: drover-coordinator
    namespace: drover-system
