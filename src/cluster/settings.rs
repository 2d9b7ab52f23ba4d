//! Digests of the settings that each part of a cluster should have, to compare with the seals found.
//!
//! Nodes keep these digests, so what goes into one must stay the same for the same configuration.

use serde_json::{Value, json};

use super::{Component, Document, Node, Observed, Spec, network::Wiring};
use crate::{
    corefile,
    node::{Aspect, digest},
    types::DnsName,
};

impl Spec {
    /// The digest that a node's seal should hold, unless the aspect does not concern it.
    pub(super) fn settings(&self, aspect: Aspect, observed: &Observed, name: &DnsName, node: &Node) -> Option<String> {
        let settings = match aspect {
            Aspect::System => Value::Null,
            Aspect::Runtime => {
                let images = &self.kubeadm.images;
                json!({ "runtime": self.runtime.settings(), "repository": images.repository, "pause": images.pause })
            }
            Aspect::Network => {
                let wiring = Wiring::of(self, observed, name, node);
                let was_wired = node.system.as_ref().is_some_and(|system| system.inventory.seals.contains_key(&aspect));
                (was_wired || wiring != Wiring::default()).then(|| json!(wiring))?
            }
            Aspect::Access => node.vm().map(|_| json!(self.ssh.authorized_keys))?,
            Aspect::Disk => node.vm().and(self.shape(&node.pool)).map(|shape| json!(shape.disk.bytes()))?,
            Aspect::Kubelet => self.kubelet_settings(),
            Aspect::ControlPlane => node.is_control_plane().then(|| self.control_plane_settings())?,
            Aspect::Etcd => (node.is_control_plane() && observed.has_stacked_etcd()).then(|| self.etcd_settings())?,
        };
        Some(digest(&settings))
    }

    /// The digest of what joins and upgrades read from the cluster, and of kubeadm's add-ons.
    pub(super) fn published_settings(&self, observed: &Observed) -> String {
        let kubeadm = &self.kubeadm;
        digest(&json!({
            "control_plane": self.control_plane_settings(),
            "etcd": self.etcd_settings(),
            "cluster": kubeadm.patches.get(&Document::Cluster),
            "kubelet": kubeadm.patches.get(&Document::Kubelet),
            "kube_proxy": kubeadm.patches.get(&Document::KubeProxy),
            "without_kube_proxy": kubeadm.without_kube_proxy,
            "kube_proxy_mode": kubeadm.kube_proxy_mode,
            "coredns_tag": kubeadm.images.coredns_tag,
            "own_corefile": self.corefile.is_some(),
            "certificate_validity": kubeadm.certificate_validity.map(|validity| validity.as_secs()),
            "endpoint_address": observed.endpoint_address(self),
        }))
    }

    /// The digest of what decides whether a VM boots at all.
    pub(super) fn boot_settings(&self) -> String {
        digest(&json!(self.libvirt.as_ref().map(|libvirt| json!({
            "image": libvirt.image.to_string(),
            "checksum": libvirt.image_checksum.as_ref().map(ToString::to_string),
            "firmware": libvirt.firmware.map(|firmware| firmware.to_string()),
            "virtualization": libvirt.virtualization.to_string(),
        }))))
    }

    /// The digest in the owner mark, by which a repeated creation knows the remains of a killed one.
    pub fn fingerprint(&self) -> String {
        let mut planned = Observed::unseen(String::new(), self.initial_endpoint());
        planned.aim_at(self);
        let nodes: Vec<_> = planned.nodes.iter().map(|(name, node)| json!([name, node.pool, node.login()])).collect();
        digest(&json!([
            self.name,
            self.version,
            self.pod_cidr,
            self.service_cidr,
            self.dns_domain,
            planned.endpoint,
            nodes
        ]))
    }

    fn kubelet_settings(&self) -> Value {
        json!({
            "arguments": self.kubeadm.extra_args.get(&Component::Kubelet),
            "patch": self.kubeadm.patches.get(&Document::Kubelet),
        })
    }

    fn control_plane_settings(&self) -> Value {
        let arguments = |component| self.kubeadm.extra_args.get(&component);
        json!({
            "names": self.certificate_names(),
            "repository": self.kubeadm.images.repository,
            "api_server": arguments(Component::ApiServer),
            "controller_manager": arguments(Component::ControllerManager),
            "scheduler": arguments(Component::Scheduler),
            "patch": self.kubeadm.patches.get(&Document::Cluster),
        })
    }

    fn etcd_settings(&self) -> Value {
        json!({
            "repository": self.kubeadm.images.repository,
            "tag": self.kubeadm.images.etcd_tag,
            "arguments": self.kubeadm.extra_args.get(&Component::Etcd),
            "patch": self.kubeadm.patches.get(&Document::Cluster).and_then(|patch| patch.get("etcd")),
        })
    }
}

/// The digest of a Corefile, apart from the blocks that federations add to it.
pub(super) fn corefile_digest(corefile: &str) -> String {
    digest(&corefile::without_forwards(corefile).trim().into())
}
