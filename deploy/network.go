package deploy

import _ "embed"

// NetworkPolicy is the enforcer of the cluster's network policies.
//
//go:embed network-policy.yaml
var NetworkPolicy []byte

// DoctorNamespace holds the pods of `drover doctor --live`.
const DoctorNamespace = "drover-doctor"
