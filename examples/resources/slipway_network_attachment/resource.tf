resource "slipway_network_attachment" "backend" {
  name = "backend"
  type = "layer2"
}

resource "slipway_network_attachment" "office" {
  name             = "office"
  type             = "localnet"
  physical_network = "physnet"
  vlan             = 40
}

resource "slipway_network_attachment" "other" {
  name   = "other"
  config = jsonencode({ cniVersion = "1.0.0", type = "macvlan", master = "eth1" })
}
