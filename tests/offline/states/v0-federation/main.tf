resource "slipway_libvirt_network" "it" {
  name = "fleet"
  cidr = "192.168.210.0/24"
}

resource "slipway_federation" "it" {
  name     = "fleet"
  dns_zone = "fleet.example"
  karmada  = { kubernetes = { config_path = "karmada.kubeconfig" } }
}

resource "slipway_federation_member" "it" {
  federation = slipway_federation.it.reference
  kubernetes = { config_path = "host.kubeconfig" }
  name       = "hub"
  region     = "eu"
  labels     = { tier = "core" }
}

resource "slipway_federated_service" "it" {
  federation = slipway_federation.it.reference
  name       = "web"
  members    = [slipway_federation_member.it.reference]
  wait       = false
}
