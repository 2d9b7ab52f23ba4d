resource "slipway_kubevirt_vm" "db" {
  name   = "db"
  cpu    = { cores = 2 }
  memory = "4Gi"
  labels = { app = "db" }

  disks = [
    { name = "os", image = "quay.io/containerdisks/fedora:44", size = "20Gi" },
    { name = "data", size = "100Gi", keep = true },
  ]

  cloud_init = {
    user_data = <<-EOT
      #cloud-config
      packages: [postgresql-server]
    EOT
  }

  wait_for_address = true
}
