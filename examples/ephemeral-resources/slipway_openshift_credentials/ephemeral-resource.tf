ephemeral "slipway_openshift_credentials" "edge" {
  cluster_id = "5c0e7a52-3f7e-4d0b-9a41-7f1d2c8e6b10"
}

provider "slipway" {
  alias      = "edge"
  kubernetes = { kubeconfig = ephemeral.slipway_openshift_credentials.edge.kubeconfig }
}
