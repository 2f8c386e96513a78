package agentapi

// Upkeep is the part of Desired that concerns the machine's lifecycle.
type Upkeep struct{}

// UpkeepReport is the part of Report that concerns the machine's lifecycle.
type UpkeepReport struct{}
