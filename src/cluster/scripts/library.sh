# shellcheck shell=sh
# Follows the machine library in every script that deals with Kubernetes.

MANIFESTS=/etc/kubernetes/manifests
# shellcheck disable=SC2034 # used by the scripts that follow
CONFIG=$RUN/kubeadm.yaml
LOG=/var/log/slipway-kubeadm.log

# kubeadm copies proxy variables into the control plane's pods, so it gets none.
run_kubeadm() {
    (umask 077 && : >"$LOG")
    env -u http_proxy -u https_proxy -u no_proxy -u HTTP_PROXY -u HTTPS_PROXY -u NO_PROXY \
        kubeadm "$@" >"$LOG" 2>&1 </dev/null 9>&- &
    echo $! >"$RUN/kubeadm.pid"
    wait $! || fail "kubeadm $1 failed. Its output ends with:" "$(grep -v '^\s*$' "$LOG" | tail -n 15 | cut -c -400)"
}

# seal_kubeadm ASPECT SETTINGS: seals the files that kubeadm wrote for the aspect.
seal_kubeadm() {
    case $1 in
    kubelet) seal "$1" "$2" /var/lib/kubelet/config.yaml /var/lib/kubelet/kubeadm-flags.env ;;
    control-plane) seal "$1" "$2" "$MANIFESTS/kube-apiserver.yaml" "$MANIFESTS/kube-controller-manager.yaml" \
        "$MANIFESTS/kube-scheduler.yaml" ;;
    etcd) seal "$1" "$2" "$MANIFESTS/etcd.yaml" ;;
    esac
}

# listener COMPONENT: prints the inodes of its listening sockets, which change when it restarts.
listener() {
    case $1 in
    etcd) port=094B ;;
    kube-apiserver) port=192B ;;
    kube-controller-manager) port=2811 ;;
    kube-scheduler) port=2813 ;;
    esac
    cat /proc/net/tcp /proc/net/tcp6 2>/dev/null | awk -v port=":$port\$" '$2 ~ port && $4 == "0A" { print $10 }' | sort
}

# await SECONDS COMMAND...
await() {
    limit=$(($(date +%s) + $1))
    shift
    until "$@"; do
        [ "$(date +%s)" -lt "$limit" ] || return 1
        sleep 0.5
    done
}

ended() {
    [ ! -d "/proc/$1" ]
}

# stop COMPONENT: ends its process, which the kubelet then starts again. Taking its manifest away would not do:
# a kubelet that has not reached the API since it started stops no pods.
stop() {
    for inode in $(listener "$1"); do
        pid=$(find /proc/[0-9]*/fd -lname "socket:\[$inode\]" 2>/dev/null | sed -n '1s|/proc/\([0-9]*\)/.*|\1|p')
        if [ -n "$pid" ] && kill "$pid"; then await 10 ended "$pid" || kill -KILL "$pid" || true; fi
    done
}

# certificates_in DIRECTORY: prints the configuration with another directory for certificates.
certificates_in() {
    sed "s|\"certificatesDir\": \"[^\"]*\"|\"certificatesDir\": \"$1\"|" "$CONFIG"
}

# The last lines that a component of the control plane wrote.
last_words() {
    log=$(find /var/log/pods/kube-system_"$1"-* -name '*.log' -size +0 -printf '%T@ %p\n' 2>/dev/null | sort -n | tail -n 1)
    [ -z "$log" ] || tail -n 5 "${log#* }" | cut -d ' ' -f 4- | cut -c -400
}

# Takes Kubernetes off the machine. Its seat in etcd is given up from outside, where quorum can be checked.
leave() {
    systemctl stop slipway-keepalived 2>/dev/null || true
    systemctl -q disable --now kubelet 2>/dev/null || true
    # kubeadm deletes the manifest first, so a reset that is cut short must find this elsewhere.
    if [ -f "$MANIFESTS/etcd.yaml" ]; then sed -n 's/.*--data-dir=//p' "$MANIFESTS/etcd.yaml" >"$STATE/leaving"; fi
    data=$(cat "$STATE/leaving" 2>/dev/null || true)
    # With these, kubeadm would spend minutes asking a cluster that may be gone.
    rm -f /etc/kubernetes/admin.conf /etc/kubernetes/kubelet.conf
    if has kubeadm; then
        socket=/run/containerd/containerd.sock
        if grep -qsx 'service crio' "$STATE/runtime.conf" || { [ ! -S "$socket" ] && [ -S /run/crio/crio.sock ]; }; then
            socket=/run/crio/crio.sock
        fi
        run_kubeadm reset --force --skip-phases remove-etcd-member --cri-socket "unix://$socket"
    fi
    if [ -n "$data" ]; then rm -rf "${data:?}/member"; fi
    rm -rf /etc/kubernetes/tmp /var/lib/cni/networks/slipway
    rm -f "$STATE/joining" "$STATE/upgrading" "$STATE/leaving"
    rm -f "$STATE/applied/kubelet" "$STATE/applied/control-plane" "$STATE/applied/etcd"
}
