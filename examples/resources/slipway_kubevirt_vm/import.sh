# NAMESPACE/NAME, in the cluster of the provider.
terraform import slipway_kubevirt_vm.db default/db
