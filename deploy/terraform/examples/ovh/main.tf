# OVHcloud's Public Cloud is OpenStack.
terraform {
  required_providers {
    openstack = { source = "terraform-provider-openstack/openstack" }
  }
}

module "join" {
  source = "../../modules/join"
  name   = "ovh-1"
  region = "gra"
  zone   = "gra11"
}

resource "openstack_compute_instance_v2" "node" {
  name        = "ovh-1"
  region      = "GRA11"
  flavor_name = "b3-8"
  image_name  = "Ubuntu 24.04"
  user_data   = module.join.user_data
  network { name = "Ext-Net" }
}
