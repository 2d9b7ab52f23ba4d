# The id in the Assisted Installer. The pull secret cannot be read back, so the next apply records it.
terraform import slipway_openshift_assisted_cluster.edge 5c0e7a52-3f7e-4d0b-9a41-7f1d2c8e6b10
