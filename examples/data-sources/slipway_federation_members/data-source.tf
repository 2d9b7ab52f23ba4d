resource "slipway_federation" "fleet" {
  kubernetes = { config_path = "hub.kubeconfig" }
  name       = "fleet"
  dns_zone   = "fleet.example"
}

data "slipway_federation_members" "all" {
  federation = slipway_federation.fleet.reference
}

output "unhealthy" {
  value = { for name, member in data.slipway_federation_members.all.members : name => member.problem if !member.healthy }
}
