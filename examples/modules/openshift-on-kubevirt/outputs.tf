output "cluster_id" {
  description = "The cluster's id in the Assisted Installer."
  value       = slipway_openshift_assisted_cluster.this.id
}

output "openshift_version" {
  description = "The release that was installed."
  value       = slipway_openshift_assisted_cluster.this.resolved_version
}

output "api_url" {
  description = "The URL of the API server."
  value       = slipway_openshift_installation.this.api_url
}

output "console_url" {
  description = "The URL of the web console."
  value       = slipway_openshift_installation.this.console_url
}

output "kubeadmin_password" {
  description = "The password of kubeadmin."
  value       = slipway_openshift_installation.this.kubeadmin_password
  sensitive   = true
}

output "kubeconfig" {
  description = "The administrator's kubeconfig."
  value       = slipway_openshift_installation.this.kubeconfig
  sensitive   = true
}

output "kubernetes" {
  description = "The new cluster, for the kubernetes argument of other resources."
  value       = slipway_openshift_installation.this.kubernetes
  sensitive   = true
}
