resource "slipway_federation" "fleet" {
  kubernetes = { config_path = "hub.kubeconfig" }
  name       = "fleet"
  dns_zone   = "fleet.example"
}

resource "slipway_federation_member" "all" {
  for_each   = { paris = "eu", austin = "us" }
  federation = slipway_federation.fleet.reference
  kubernetes = { config_path = "${each.key}.kubeconfig" }
  name       = each.key
  region     = each.value
}

# web.shop.fleet.svc.fleet.example, and the same with .eu or .us before the zone.
resource "slipway_federated_service" "web" {
  federation = slipway_federation.fleet.reference
  name       = "web"
  namespace  = "shop"
  members    = [for member in slipway_federation_member.all : member.reference]
}
