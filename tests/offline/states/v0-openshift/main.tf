locals {
  pull_secret = jsonencode({ auths = { for host in ["cloud.openshift.com", "quay.io"] : host => { auth = base64encode("someone:none") } } })
}

resource "slipway_openshift_assisted_cluster" "it" {
  name           = "lab"
  base_domain    = "example.com"
  version        = "4.18"
  topology       = "single-node"
  pull_secret_wo = local.pull_secret
  manifests      = { "team.yaml" = yamlencode({ apiVersion = "v1", kind = "Namespace", metadata = { name = "team" } }) }
}

resource "slipway_openshift_infra_env" "it" {
  name           = "lab"
  cluster        = slipway_openshift_assisted_cluster.it.reference
  pull_secret_wo = local.pull_secret
}

resource "slipway_openshift_installation" "it" {
  cluster = slipway_openshift_assisted_cluster.it.reference
  hosts   = { node = { role = "control-plane", mac = "02:00:00:00:00:01" } }
}
