resource "slipway_dns_record" "apps" {
  zone   = "example.com"
  name   = "*.apps.demo.example.com"
  ttl    = 30
  values = ["192.0.2.10"]
}
