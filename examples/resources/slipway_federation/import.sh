# The host is the provider's cluster, or that of KUBE_CONFIG_PATH.
tofu import slipway_federation.fleet fleet
