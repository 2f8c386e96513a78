# User data with which one server of any provider joins the cluster.
terraform {
  required_providers {
    drover = { source = "drover.dev/drover/drover" }
  }
}

variable "name" { type = string }
variable "region" { type = string }
variable "zone" { type = string }
variable "labels" {
  type    = map(string)
  default = {}
}

resource "drover_join_token" "this" {
  name   = var.name
  region = var.region
  zone   = var.zone
  labels = var.labels
}

output "user_data" {
  value     = drover_join_token.this.cloud_init
  sensitive = true
}
