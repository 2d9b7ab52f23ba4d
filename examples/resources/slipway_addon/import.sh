# The cluster is the provider's, or that of KUBE_CONFIG_PATH.

# An add-on that Slipway installed, by its name:
terraform import slipway_addon.metallb metallb

# A Helm release, by its namespace and name:
terraform import slipway_addon.ingress ingress/haproxy
