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
  # Start a pod's successor before the pod is evicted. The policy drover-pods below narrows this.
  - apiGroups: [""]
    resources: [pods]
    verbs: [patch, delete]
  # Keep the admission webhook pointed at the coordinators. The policy drover-webhook below narrows this.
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
# Read a pod's pull secrets, to ask its registry which architectures its images have. RBAC cannot tell those from other
# Secrets. To narrow this, delete the ClusterRoleBinding and bind the role in chosen namespaces: see docs/security.md.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: drover-pull-secrets
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: drover-pull-secrets
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: drover-pull-secrets
subjects:
  - kind: ServiceAccount
    name: drover-coordinator
    namespace: drover-system
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: drover-pods
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE, DELETE]}
  matchConditions:
    - name: coordinator
      expression: >-
        request.userInfo.username == 'system:serviceaccount:drover-system:drover-coordinator' &&
        request.namespace != 'drover-doctor'
  variables:
    - {name: oldLabels, expression: "oldObject.metadata.?labels.orValue({})"}
    - {name: newLabels, expression: "object.metadata.?labels.orValue({})"}
    - {name: oldNotes, expression: "oldObject.metadata.?annotations.orValue({})"}
    - {name: newNotes, expression: "object.metadata.?annotations.orValue({})"}
    - {name: steppedDown, expression: "'drover.dev/stepped-down-from' in variables.oldNotes"}
  validations:
    - message: Drover changes only the pods that have opted in to start-before-evict
      expression: variables.steppedDown || variables.oldNotes[?'drover.dev/start-before-evict'].orValue('') == 'true'
    - message: Drover deletes only the pods that have stepped down
      expression: request.operation != 'DELETE' || variables.steppedDown
    - message: Drover changes only the label pod-template-hash and its own two annotations
      expression: >-
        request.operation != 'UPDATE' || (
          object.spec == oldObject.spec &&
          object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
          object.metadata.?finalizers == oldObject.metadata.?finalizers &&
          [variables.oldLabels, variables.newLabels].all(labels, labels.all(key,
            key == 'pod-template-hash' || variables.oldLabels[?key] == variables.newLabels[?key])) &&
          [variables.oldNotes, variables.newNotes].all(notes, notes.all(key,
            key in ['drover.dev/stepped-down-from', 'drover.dev/successor-ready'] ||
            variables.oldNotes[?key] == variables.newNotes[?key])))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: drover-pods
spec:
  policyName: drover-pods
  validationActions: [Deny]
---
# A webhook could otherwise read and change every object as it is written.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: drover-webhook
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [admissionregistration.k8s.io]
        apiVersions: [v1]
        resources: [mutatingwebhookconfigurations]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: coordinator
      expression: request.userInfo.username == 'system:serviceaccount:drover-system:drover-coordinator'
  validations:
    - message: Drover's webhook sees only new pods outside kube-system and drover-system, and fails open
      expression: >-
        !has(object.webhooks) || object.webhooks.all(hook,
          hook.failurePolicy == 'Ignore' &&
          hook.rules.all(rule, rule.operations == ['CREATE'] && rule.apiGroups == [''] && rule.resources == ['pods']) &&
          hook.namespaceSelector.matchExpressions.exists(e, e.key == 'kubernetes.io/metadata.name' &&
            e.operator == 'NotIn' && 'kube-system' in e.values && 'drover-system' in e.values))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: drover-webhook
spec:
  policyName: drover-webhook
  validationActions: [Deny]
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
