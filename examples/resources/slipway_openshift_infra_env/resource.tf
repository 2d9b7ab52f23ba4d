variable "pull_secret" {
  type      = string
  ephemeral = true
}

resource "slipway_openshift_assisted_cluster" "edge" {
  name           = "edge"
  base_domain    = "example.com"
  version        = "4.20"
  topology       = "single-node"
  pull_secret_wo = var.pull_secret
}

resource "slipway_openshift_infra_env" "edge" {
  name           = "edge"
  cluster        = slipway_openshift_assisted_cluster.edge.reference
  pull_secret_wo = var.pull_secret

  static_network = [{
    dns_servers = ["192.0.2.53"]
    interfaces = [
      { name = "eno1", mac = "52:54:00:12:34:56", addresses = ["192.0.2.10/24"], gateway = "192.0.2.1" },
    ]
  }]
}
