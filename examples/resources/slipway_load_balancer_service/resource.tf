resource "slipway_load_balancer_service" "db" {
  name     = "db"
  selector = { app = "db" }
  ports    = [{ port = 5432 }, { name = "ssh", port = 2222, target_port = 22 }]
}

resource "slipway_dns_record" "db" {
  zone   = "example.com"
  name   = "db.example.com"
  values = slipway_load_balancer_service.db.addresses
}
