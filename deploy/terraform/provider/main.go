// Command terraform-provider-drover manages Fleets, self-managed nodes and join tokens from Terraform or OpenTofu.
package main

import (
	"context"
	"log"

	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/providerserver"
)

func main() {
	err := providerserver.Serve(context.Background(), func() provider.Provider { return drover{} }, providerserver.ServeOpts{Address: "drover.dev/drover/drover"})
	if err != nil {
		log.Fatal(err)
	}
}
