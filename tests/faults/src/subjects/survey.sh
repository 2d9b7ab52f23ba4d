#!/usr/bin/env bash
# Lists what Slipway could make or harm on a host: on each line a name, and after a tab its content.
# Files and processes may go while they are read.
set +e +o pipefail
exec 2>/dev/null

places=(/srv /etc/slipway /etc/kubernetes /etc/containerd /etc/cni /etc/systemd/system /etc/sysctl.d /etc/modules-load.d
    /etc/apt /etc/hosts /etc/crictl.yaml /var/lib/slipway /var/lib/slipway-files)
find "${places[@]}" -type f -exec md5sum {} + | sed -E 's/(\S+)  (.*)/\2\t\1/'
find /srv /var/lib/etcd/member -maxdepth 1 -type d
find /usr/local/bin /usr/local/sbin -type f -printf '%p\t%s\n'
pgrep -l -x 'kubelet|kube-apiserver|kube-scheduler|etcd|containerd' | cut -d' ' -f2
exit 0
