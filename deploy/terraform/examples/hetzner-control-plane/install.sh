#!/bin/sh
set -eu
export DEBIAN_FRONTEND=noninteractive
repository=https://pkgs.k8s.io/core:/stable:/v1.34/deb
cloud-init status --wait || true

curl -fsSL -o /etc/apt/keyrings/kubernetes.asc $repository/Release.key
echo "deb [signed-by=/etc/apt/keyrings/kubernetes.asc] $repository/ /" >/etc/apt/sources.list.d/kubernetes.list
apt-get update
apt-get install -y containerd kubeadm kubelet kubectl /root/dist/*_amd64.deb
mkdir -p /etc/containerd
containerd config default | sed 's/SystemdCgroup = false/SystemdCgroup = true/' >/etc/containerd/config.toml
systemctl restart containerd
echo net.ipv4.ip_forward=1 >/etc/sysctl.d/90-kubernetes.conf
sysctl --system
kubeadm init --pod-network-cidr 10.128.0.0/11

drover-coordinator init --advertise "$(hostname -I | cut -d' ' -f1)"
systemctl enable --now drover-coordinator
install -D -m 600 /var/lib/drover-coordinator/admin.yaml ~/.config/drover/config.yaml
drover tokens create --role adopt | sh
