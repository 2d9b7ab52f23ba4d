output "mac" {
  value = provider::slipway::mac_address("default/db/backend")
}
