terraform {
  required_providers {
    proxmox = { source = "bpg/proxmox" }
  }
}

module "join" {
  source = "../../modules/join"
  name   = "proxmox-1"
  region = "home"
  zone   = "pve"
}

variable "template_id" {
  description = "A template made from Ubuntu's cloud image."
  type        = number
}

resource "proxmox_virtual_environment_file" "user_data" {
  node_name    = "pve"
  datastore_id = "local"
  content_type = "snippets"
  source_raw {
    file_name = "proxmox-1.sh"
    data      = module.join.user_data
  }
}

resource "proxmox_virtual_environment_vm" "node" {
  name      = "proxmox-1"
  node_name = "pve"
  clone { vm_id = var.template_id }
  cpu { cores = 4 }
  memory { dedicated = 8192 }
  initialization {
    user_data_file_id = proxmox_virtual_environment_file.user_data.id
    ip_config {
      ipv4 { address = "dhcp" }
    }
  }
}
