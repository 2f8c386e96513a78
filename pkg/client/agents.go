package client

import (
	"context"
	"net/http"

	"drover.dev/drover/pkg/api"
)

const agentUpgradePath = "/v1/agent-upgrade"

// AgentUpgrade says which agents are older than the coordinator.
func (c *Client) AgentUpgrade(ctx context.Context) (api.AgentUpgrade, error) {
	return c.t.Get[api.AgentUpgrade](ctx, agentUpgradePath)
}

// StartAgentUpgrade starts bringing the agents to the coordinator's version.
func (c *Client) StartAgentUpgrade(ctx context.Context, spec api.AgentUpgradeSpec) (api.AgentUpgrade, error) {
	return c.t.Call[api.AgentUpgrade](ctx, http.MethodPut, agentUpgradePath, spec)
}

// StopAgentUpgrade lets no further machine begin.
func (c *Client) StopAgentUpgrade(ctx context.Context) (api.AgentUpgrade, error) {
	return c.remove[api.AgentUpgrade](ctx, agentUpgradePath)
}
