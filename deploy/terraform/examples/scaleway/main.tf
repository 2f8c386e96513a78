terraform {
  required_providers {
    scaleway = { source = "scaleway/scaleway" }
  }
}

module "join" {
  source = "../../modules/join"
  name   = "scaleway-1"
  region = "fr-par"
  zone   = "fr-par-1"
}

resource "scaleway_instance_ip" "node" {
  zone = "fr-par-1"
}

resource "scaleway_instance_server" "node" {
  name      = "scaleway-1"
  zone      = "fr-par-1"
  type      = "DEV1-M"
  image     = "ubuntu_noble"
  ip_id     = scaleway_instance_ip.node.id
  user_data = { cloud-init = module.join.user_data }
}
