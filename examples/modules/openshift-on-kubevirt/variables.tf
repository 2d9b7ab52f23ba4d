variable "name" {
  description = "The cluster's name. The names of its VMs, Services and network start with it."
  type        = string

  validation {
    condition     = can(regex("^[a-z]([a-z0-9-]{0,38}[a-z0-9])?$", var.name))
    error_message = "The name is at most 40 lower-case letters, digits and inner dashes, and starts with a letter."
  }
}

variable "base_domain" {
  description = "The API is at api.<name>.<base_domain>."
  type        = string
}

variable "pull_secret" {
  description = "The pull secret, as JSON. It enters neither the plan nor the state."
  type        = string
  sensitive   = true
  ephemeral   = true
}

variable "pull_secret_version" {
  description = "Change it when pull_secret changes."
  type        = string
  default     = "1"
}

variable "openshift_version" {
  description = "A series, or one release of it."
  type        = string
  default     = "4.20"
}

variable "topology" {
  description = "single-node, compact (three control planes that run the workloads) or full."
  type        = string
  default     = "compact"

  validation {
    condition     = contains(["single-node", "compact", "full"], var.topology)
    error_message = "The topology is single-node, compact or full."
  }
}

variable "workers" {
  description = "How many workers there are: by default 3 in a full cluster, and otherwise none. Raise it to add some."
  type        = number
  default     = null

  validation {
    condition = var.workers == null || contains(
      var.topology == "single-node" ? range(1) : range(var.topology == "full" ? 2 : 0, 201), coalesce(var.workers, 0)
    )
    error_message = "A single node has no workers, a full cluster at least 2, and no cluster more than 200."
  }
}

variable "control_plane_size" {
  description = "The VM of a control plane. OpenShift needs 4 cores (8 for a single node), 16Gi and 100 GB."
  type = object({
    cores      = optional(number, 8)
    memory     = optional(string, "16Gi")
    disk       = optional(string, "120Gi")
    data_disks = optional(list(string), [])
  })
  default = {}
}

variable "worker_size" {
  description = "The VM of a worker. OpenShift needs 2 cores, 8Gi and 100 GB."
  type = object({
    cores      = optional(number, 4)
    memory     = optional(string, "16Gi")
    disk       = optional(string, "120Gi")
    data_disks = optional(list(string), [])
  })
  default = {}
}

variable "kubernetes" {
  description = "The cluster that runs KubeVirt. The default is the provider's."
  type        = any
  default     = null
}

variable "namespace" {
  description = "Its namespace for the VMs, which must exist."
  type        = string
  default     = "default"
}

variable "storage_class" {
  description = "The storage class of the disks, if not the default one."
  type        = string
  default     = null
}

variable "dns_zone" {
  description = "The Route 53 zone, if it is a parent of base_domain and not that domain itself."
  type        = string
  default     = null
}

variable "networks" {
  description = "The new cluster's own networks. They must not overlap those of the cluster that runs KubeVirt."
  type = object({
    machines = optional(string, "10.10.10.0/24")
    pods     = optional(string, "10.132.0.0/14")
    services = optional(string, "172.31.0.0/16")
  })
  default = {}
}

variable "ssh_authorized_keys" {
  description = "The public keys that may log in to the nodes as core."
  type        = list(string)
  default     = null
}

variable "operators" {
  description = "Operators to install with the cluster, such as lso or odf."
  type        = set(string)
  default     = null
}

variable "manifests" {
  description = "Manifests to install with the cluster, by file name."
  type        = map(string)
  default     = {}
}

variable "output_directory" {
  description = "A directory for the kubeconfig, the kubeadmin password and the installer's files."
  type        = string
  default     = null
}

variable "timeouts" {
  description = "How long the hosts may take to be ready, the installation, and the addition of workers."
  type        = object({ hosts = optional(string), create = optional(string), update = optional(string) })
  default     = null
}
