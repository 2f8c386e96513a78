package api

// ServerTemplate is the part of a Template that the cloud's driver applies.
type ServerTemplate struct {
	Image   string   `json:"image,omitempty" doc:"The cloud's name or ID of an image. Default: Ubuntu 24.04."`
	SSHKeys []string `json:"sshKeys,omitempty" doc:"Names of SSH keys that the cloud account holds."`
}

func (*ServerTemplate) validateServer(*Problems) {}
