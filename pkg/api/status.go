package api

// Status sums up a coordinator and its cluster.
type Status struct {
	Version     string        `json:"version"`
	ClusterID   ClusterID     `json:"clusterID"`
	Kubernetes  string        `json:"kubernetesVersion"`
	Machines    map[Phase]int `json:"machines"`
	HourlyCost  Money         `json:"hourlyCost"`
	Currency    Currency      `json:"currency"`
	Fleets      []Fleet       `json:"fleets"`
	PendingPods int           `json:"pendingPods"`
	Waiting     []Waiting     `json:"waiting" doc:"Pending pods for which nothing can be bought."`
	Warnings    []string      `json:"warnings"`
}

// ClusterID marks everything that one Drover installation owns in a cloud account.
type ClusterID string

// Waiting says why some pods of a workload get no machine.
type Waiting struct {
	Workload string `json:"workload"`
	Count    int    `json:"count"`
	Reason   string `json:"reason"`
}
