variable "pull_secret" {
  type      = string
  ephemeral = true
}

resource "slipway_openshift_assisted_cluster" "edge" {
  name           = "edge"
  base_domain    = "example.com"
  version        = "4.20"
  topology       = "compact"
  pull_secret_wo = var.pull_secret

  api_vips            = ["10.10.10.2"]
  ingress_vips        = ["10.10.10.3"]
  ssh_authorized_keys = [file("~/.ssh/id_ed25519.pub")]
  operators           = ["lso"]

  install_config_overrides = yamlencode({ fips = true })
  manifests = {
    "team.yaml" = yamlencode({ apiVersion = "v1", kind = "Namespace", metadata = { name = "team" } })
  }
}
