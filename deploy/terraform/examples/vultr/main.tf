terraform {
  required_providers {
    vultr = { source = "vultr/vultr" }
  }
}

module "join" {
  source = "../../modules/join"
  name   = "vultr-1"
  region = "ams"
  zone   = "ams"
}

data "vultr_os" "ubuntu" {
  filter {
    name   = "name"
    values = ["Ubuntu 24.04 LTS x64"]
  }
}

resource "vultr_instance" "node" {
  hostname  = "vultr-1"
  region    = "ams"
  plan      = "vc2-2c-4gb"
  os_id     = data.vultr_os.ubuntu.id
  user_data = module.join.user_data
}
