# A network that Slipway made, on the provider's hypervisor.
tofu import slipway_libvirt_network.fleet fleet
