# NAMESPACE/NAME, in the cluster of the provider.
terraform import slipway_network_attachment.backend default/backend
