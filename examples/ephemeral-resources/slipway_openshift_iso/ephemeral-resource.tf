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

ephemeral "slipway_openshift_iso" "edge" {
  infra_env_id = slipway_openshift_infra_env.edge.id
}

resource "slipway_kubevirt_vm" "edge" {
  name   = "edge-1"
  cpu    = { cores = 8 }
  memory = "16Gi"
  disks = [
    { name = "root", size = "120Gi", boot_order = 1 },
    { name = "discovery", size = "2Gi", boot_order = 2, cdrom = true, url_wo = ephemeral.slipway_openshift_iso.edge.url },
  ]
}
