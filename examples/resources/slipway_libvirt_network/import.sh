# A network that Slipway made, on the provider's hypervisor.
terraform import slipway_libvirt_network.fleet fleet
