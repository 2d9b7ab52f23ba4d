# NAMESPACE/NAME, in the cluster of the provider.
terraform import slipway_load_balancer_service.db default/db
