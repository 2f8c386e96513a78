# One kubeadm control-plane host with the coordinator on it. Run `make deb` first.
terraform {
  required_providers {
    hcloud = { source = "hetznercloud/hcloud" }
  }
}

variable "ssh_key" {
  description = "The name of a key in the Hetzner project, which your ssh-agent holds."
  type        = string
}

variable "admin_cidr" {
  description = "Where SSH and kubectl may come from."
  type        = string
}

resource "hcloud_firewall" "control_plane" {
  name = "control-plane"
  dynamic "rule" {
    for_each = [
      { protocol = "tcp", port = "22", from = var.admin_cidr },
      { protocol = "tcp", port = "6443", from = var.admin_cidr },
      { protocol = "tcp", port = "7443", from = "0.0.0.0/0" },
      { protocol = "udp", port = "51830", from = "0.0.0.0/0" },
    ]
    content {
      direction  = "in"
      protocol   = rule.value.protocol
      port       = rule.value.port
      source_ips = [rule.value.from]
    }
  }
}

resource "hcloud_server" "control_plane" {
  name         = "control-plane"
  location     = "hel1"
  server_type  = "cpx22"
  image        = "ubuntu-24.04"
  ssh_keys     = [var.ssh_key]
  firewall_ids = [hcloud_firewall.control_plane.id]

  connection { host = self.ipv4_address }
  provisioner "file" {
    source      = "${path.module}/../../../../dist"
    destination = "/root"
  }
  provisioner "remote-exec" {
    script = "${path.module}/install.sh"
  }
}

output "configure_the_cli" {
  value = "scp root@${hcloud_server.control_plane.ipv4_address}:.config/drover/config.yaml ~/.config/drover/"
}
