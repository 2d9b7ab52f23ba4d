# OpenShift on KubeVirt VMs, from nothing to a kubeconfig.
#
# Each VM is on the pod network, through which it reaches the outside and the load balancer reaches it. The nodes of a
# cluster of several also share an OVN network of their own, which has their static addresses and the VIPs.

terraform {
  required_version = ">= 1.11"

  required_providers {
    slipway = { source = "slipway/slipway" }
  }
}

locals {
  is_single = var.topology == "single-node"
  workers   = coalesce(var.workers, var.topology == "full" ? 3 : 0)

  roles = {
    control-plane = { count = local.is_single ? 1 : 3, first_address = 10, size = var.control_plane_size }
    worker        = { count = local.workers, first_address = 20, size = var.worker_size }
  }
  numbered = merge([for role, it in local.roles : {
    for index in range(it.count) : "${var.name}-${role}-${index}" => { role = role, number = it.first_address + index }
  }]...)

  # The ISO holds the addresses by MAC, so the MACs have to be known before there is any VM.
  nodes = { for name, node in local.numbered : name => merge(node, {
    size        = local.roles[node.role].size
    labels      = local.labels[node.role]
    pod_mac     = provider::slipway::mac_address("${var.namespace}/${name}/pod")
    machine_mac = provider::slipway::mac_address("${var.namespace}/${name}/machines")
  }) }

  labels = { for role in ["control-plane", "worker"] : role => {
    "slipway/openshift-cluster" = var.name
    "slipway/openshift-role"    = role
  } }

  # One load balancer for each role that takes traffic from outside.
  ingress_role = var.topology == "full" ? "worker" : "control-plane"
  ports = { for port in [
    { role = "control-plane", name = "api", port = 6443 },
    { role = local.ingress_role, name = "https", port = 443 },
    { role = local.ingress_role, name = "http", port = 80 },
  ] : port.role => { name = port.name, port = port.port }... }

  # The load balancer sends traffic to every node of that role, so each needs a router.
  routers = yamlencode({
    apiVersion = "operator.openshift.io/v1"
    kind       = "IngressController"
    metadata   = { name = "default", namespace = "openshift-ingress-operator" }
    spec = {
      replicas                   = local.roles[local.ingress_role].count
      endpointPublishingStrategy = { type = "HostNetwork" }
      nodePlacement = { nodeSelector = { matchLabels = {
        "node-role.kubernetes.io/${var.topology == "full" ? "worker" : "master"}" = ""
      } } }
    }
  })
}

resource "slipway_load_balancer_service" "this" {
  for_each = local.ports

  kubernetes = var.kubernetes
  namespace  = var.namespace
  name       = "${var.name}-${each.key}"
  selector   = local.labels[each.key]
  ports      = each.value
}

resource "slipway_dns_record" "this" {
  for_each = { "api" = "control-plane", "*.apps" = local.ingress_role }

  zone   = coalesce(var.dns_zone, var.base_domain)
  name   = "${each.key}.${var.name}.${var.base_domain}"
  values = [slipway_load_balancer_service.this[each.value].address]
  ttl    = 30
}

resource "slipway_network_attachment" "machines" {
  count = local.is_single ? 0 : 1

  kubernetes = var.kubernetes
  namespace  = var.namespace
  name       = "${var.name}-machines"
  type       = "layer2"
}

# A change of these replaces control planes, which an installed cluster does not survive, so it is built anew.
resource "terraform_data" "shape" {
  triggers_replace = [var.name, var.namespace, local.is_single]
}

resource "slipway_openshift_assisted_cluster" "this" {
  name                   = var.name
  base_domain            = var.base_domain
  version                = var.openshift_version
  topology               = var.topology
  pull_secret_wo         = var.pull_secret
  pull_secret_wo_version = var.pull_secret_version
  ssh_authorized_keys    = var.ssh_authorized_keys
  operators              = var.operators
  manifests              = merge(local.is_single ? {} : { "openshift/99-routers.yaml" = local.routers }, var.manifests)

  cluster_networks = [{ cidr = var.networks.pods }]
  service_networks = [var.networks.services]
  machine_networks = local.is_single ? null : [var.networks.machines]
  api_vips         = local.is_single ? null : [cidrhost(var.networks.machines, 2)]
  ingress_vips     = local.is_single ? null : [cidrhost(var.networks.machines, 3)]

  lifecycle {
    replace_triggered_by = [terraform_data.shape]
  }
}

resource "slipway_openshift_infra_env" "this" {
  name                   = var.name
  cluster                = slipway_openshift_assisted_cluster.this.reference
  pull_secret_wo         = var.pull_secret
  pull_secret_wo_version = var.pull_secret_version
  ssh_authorized_keys    = var.ssh_authorized_keys

  static_network = local.is_single ? null : [for node in local.nodes : {
    interfaces = [
      { name = "enp1s0", mac = node.pod_mac },
      {
        name      = "enp2s0"
        mac       = node.machine_mac
        addresses = ["${cidrhost(var.networks.machines, node.number)}/${split("/", var.networks.machines)[1]}"]
        # OpenShift wants a default route on its machine network. Nothing answers here, and that of DHCP goes first.
        gateway = cidrhost(var.networks.machines, 1)
        metric  = 200
      },
    ]
  }]
}

ephemeral "slipway_openshift_iso" "this" {
  infra_env_id = slipway_openshift_infra_env.this.id
}

resource "slipway_kubevirt_vm" "node" {
  for_each = local.nodes

  kubernetes = var.kubernetes
  namespace  = var.namespace
  name       = each.key
  labels     = each.value.labels
  apart_from = each.value.labels
  cpu        = { cores = each.value.size.cores }
  memory     = each.value.size.memory

  # While the root disk is blank the VM boots the ISO, and afterwards it never does, so nothing has to be ejected.
  disks = concat(
    [
      { name = "root", size = each.value.size.disk, storage_class = var.storage_class, bus = "virtio", boot_order = 1 },
      {
        name          = "discovery"
        size          = "2Gi"
        storage_class = var.storage_class
        cdrom         = true
        boot_order    = 2
        url_wo        = ephemeral.slipway_openshift_iso.this.url
      },
    ],
    [for index, size in each.value.size.data_disks : { name = "data-${index}", size = size, storage_class = var.storage_class }],
  )

  interfaces = concat(
    # By default every guest has the same address on the pod network, which the installer takes for a collision.
    [{ name = "pod", mac = each.value.pod_mac, guest_cidr = "192.168.${each.value.number}.0/24" }],
    [for network in slipway_network_attachment.machines : { name = "machines", mac = each.value.machine_mac, network = network.reference }],
  )

  lifecycle {
    # A new cluster needs blank disks and its own ISO.
    replace_triggered_by = [slipway_openshift_assisted_cluster.this.id]
  }
}

resource "slipway_openshift_installation" "this" {
  cluster          = slipway_openshift_assisted_cluster.this.reference
  output_directory = var.output_directory
  timeouts         = var.timeouts

  hosts = { for name, node in local.nodes : name => {
    role              = node.role
    mac               = local.is_single ? node.pod_mac : node.machine_mac
    installation_disk = "/dev/vda"
  } }

  depends_on = [slipway_kubevirt_vm.node, slipway_dns_record.this]
}
