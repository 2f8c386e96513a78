PLUGINS ?= $(HOME)/.terraform.d/plugins

.PHONY: provider install-provider

provider:
	cd deploy/terraform/provider && $(GO_BUILD) -o $(CURDIR)/bin/terraform-provider-drover .

# Terraform and OpenTofu both look here before they ask a registry.
install-provider: provider
	install -D bin/terraform-provider-drover $(PLUGINS)/drover.dev/drover/drover/$(VERSION)/$(shell go env GOOS)_$(HOST_ARCH)/terraform-provider-drover

test-real: provider
