# For a runtime whose state was lost. The id is [user@]address[:port], and the key is that of the provider's ssh.
terraform import slipway_container_runtime.edge ops@192.0.2.21
