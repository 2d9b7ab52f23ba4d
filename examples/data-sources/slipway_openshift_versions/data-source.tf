data "slipway_openshift_versions" "stable" {
  series = "4.18"
}

output "newest" {
  value = data.slipway_openshift_versions.stable.latest
}
