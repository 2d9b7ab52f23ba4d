resource "slipway_federation" "fleet" {
  kubernetes = { config_path = "hub.kubeconfig" }
  name       = "fleet"
  dns_zone   = "fleet.example"
}

resource "slipway_federation_member" "edge" {
  federation  = slipway_federation.fleet.reference
  kubernetes  = { config_path = "edge.kubeconfig" }
  name        = "edge"
  region      = "eu"
  zone        = "ams"
  labels      = { tier = "edge" }
  forward_dns = true
}
