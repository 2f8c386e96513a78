// Package deploy holds the manifests that the programs apply themselves.
package deploy

import _ "embed"

// The names that RBAC gives to the coordinator's namespace, and to its ServiceAccount and Secret.
const (
	Namespace   = "drover-system"
	Coordinator = "drover-coordinator"
)

// DoctorNamespace holds the pods of `drover doctor --live`.
const DoctorNamespace = "drover-doctor"

// PullSecretsRole is the part of RBAC that an operator may take away.
const PullSecretsRole = "drover-pull-secrets" //nolint:gosec // a name

// RBAC is the coordinator's identity and permissions.
//
//go:embed rbac.yaml
var RBAC []byte

// NetworkPolicy is the enforcer of the cluster's network policies.
//
//go:embed network-policy.yaml
var NetworkPolicy []byte
