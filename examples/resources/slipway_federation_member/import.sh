# The host is the provider's cluster, or that of KUBE_CONFIG_PATH.
# Apply afterwards: only the configuration says how to reach the member.
terraform import slipway_federation_member.edge fleet/edge
