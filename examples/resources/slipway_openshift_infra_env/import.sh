# The id in the Assisted Installer. The pull secret cannot be read back, so the next apply sends it.
terraform import slipway_openshift_infra_env.edge 0b9d4c6e-81aa-4f53-b2c7-3e5a9d107f24
