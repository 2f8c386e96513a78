terraform {
  required_providers {
    drover = { source = "drover.dev/drover/drover" }
  }
}

variable "hosts" {
  description = "Addresses by node name."
  type        = map(string)
}

resource "drover_self_managed_node" "server" {
  for_each     = var.hosts
  name         = each.key
  host         = each.value
  ssh_username = "ubuntu"
  ssh_key      = pathexpand("~/.ssh/id_ed25519")
  region       = "office"
  zone         = "rack-1"
}
