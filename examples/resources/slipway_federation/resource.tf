# Names for services, and nothing else.
resource "slipway_federation" "fleet" {
  kubernetes = { config_path = "hub.kubeconfig" }
  name       = "fleet"
  dns_zone   = "fleet.example"
}

# With Karmada, which propagates workloads, and a load balancer in front of the name server.
resource "slipway_federation" "shops" {
  kubernetes = { config_path = "shops.kubeconfig" }
  name       = "shops"
  dns_zone   = "shops.example"
  dns        = { service_type = "LoadBalancer" }
  karmada    = { version = "1.18.2" }
}
