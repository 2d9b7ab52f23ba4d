# Both forms log in with the provider's `ssh`.

# Any kubeadm cluster, by the address of one of its control planes:
terraform import slipway_k8s_cluster.lab ssh:192.0.2.11

# A cluster that Slipway built on the provider's hypervisor, by its name:
terraform import slipway_k8s_cluster.lab libvirt:lab
