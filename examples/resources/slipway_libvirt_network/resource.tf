resource "slipway_libvirt_network" "fleet" {
  name = "fleet"
  cidr = "192.168.210.0/24"
}

resource "slipway_k8s_cluster" "east" {
  name               = "east"
  kubernetes_version = "1.34.3"
  libvirt            = { image = "debian-13", network = slipway_libvirt_network.fleet.reference }
}
