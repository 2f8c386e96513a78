package agentapi

// Overlay is the part of Desired that concerns the network.
type Overlay struct{}

// OverlayReport is the part of Report that concerns the network.
type OverlayReport struct{}
