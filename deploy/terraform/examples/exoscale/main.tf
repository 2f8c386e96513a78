terraform {
  required_providers {
    exoscale = { source = "exoscale/exoscale" }
  }
}

module "join" {
  source = "../../modules/join"
  name   = "exoscale-1"
  region = "ch-gva"
  zone   = "ch-gva-2"
}

data "exoscale_template" "ubuntu" {
  zone = "ch-gva-2"
  name = "Linux Ubuntu 24.04 LTS 64-bit"
}

resource "exoscale_security_group" "drover" {
  name = "drover"
}

resource "exoscale_security_group_rule" "wireguard" {
  security_group_id = exoscale_security_group.drover.id
  type              = "INGRESS"
  protocol          = "UDP"
  cidr              = "0.0.0.0/0"
  start_port        = 51830
  end_port          = 51830
}

resource "exoscale_compute_instance" "node" {
  name               = "exoscale-1"
  zone               = "ch-gva-2"
  type               = "standard.medium"
  template_id        = data.exoscale_template.ubuntu.id
  disk_size          = 40
  security_group_ids = [exoscale_security_group.drover.id]
  user_data          = module.join.user_data
}
