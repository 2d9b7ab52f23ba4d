# The host is the provider's cluster, or that of KUBE_CONFIG_PATH.
terraform import slipway_federation.fleet fleet
