resource "slipway_network_attachment" "lan" {
  name = "lan"
  type = "layer2"
}

resource "slipway_kubevirt_vm" "db" {
  name                = "db"
  cpu                 = { cores = 2 }
  memory              = "4096Mi"
  labels              = { app = "db" }
  disks               = [{ name = "os", image = "registry.test/os:1" }, { name = "data", size = "10Gi", keep = true }]
  interfaces          = [{ name = "pod" }, { name = "lan", network = slipway_network_attachment.lan.reference }]
  cloud_init          = { user_data = "#cloud-config\n" }
  deletion_protection = true
}

resource "slipway_load_balancer_service" "db" {
  name     = "db"
  selector = slipway_kubevirt_vm.db.labels
  ports    = [{ port = 5432 }]
}

resource "slipway_dns_record" "db" {
  zone   = "example.com"
  name   = "db.example.com"
  values = slipway_load_balancer_service.db.addresses
}
