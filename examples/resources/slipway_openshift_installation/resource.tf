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
}

resource "slipway_openshift_installation" "edge" {
  cluster          = slipway_openshift_assisted_cluster.edge.reference
  output_directory = "~/clusters/edge"

  hosts = {
    edge-1 = { role = "control-plane", mac = "52:54:00:12:34:56", installation_disk = "/dev/sda" }
  }

  # Name whatever boots the machines from the ISO.
  depends_on = [slipway_openshift_infra_env.edge]
}
