# Two clusters on one libvirt network, in a federation that the first one hosts.

terraform {
  required_providers {
    slipway = { source = "slipway/slipway" }
  }
}

resource "slipway_libvirt_network" "fleet" {
  name = "fleet"
  cidr = "192.168.210.0/24"
}

resource "slipway_k8s_cluster" "all" {
  for_each           = { east = "10.20.0.0/16", west = "10.21.0.0/16" }
  name               = each.key
  kubernetes_version = "1.34.3"
  pod_cidr           = each.value
  builtin_network    = true
  libvirt            = { image = "debian-13", network = slipway_libvirt_network.fleet.reference }
}

resource "slipway_federation" "fleet" {
  kubernetes = slipway_k8s_cluster.all["east"].kubernetes
  name       = "fleet"
  dns_zone   = "fleet.example"
}

resource "slipway_federation_member" "all" {
  for_each    = slipway_k8s_cluster.all
  federation  = slipway_federation.fleet.reference
  kubernetes  = each.value.kubernetes
  name        = each.key
  region      = each.key
  forward_dns = true
}

data "slipway_federation_members" "all" {
  federation = slipway_federation.fleet.reference
  depends_on = [slipway_federation_member.all]
}

output "versions" {
  value = { for name, member in data.slipway_federation_members.all.members : name => member.version }
}
