cat >/root/kubeadm.yaml <<END
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
timeouts: {kubeletHealthCheck: 40s, controlPlaneComponentHealthCheck: 90s}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v$1
imageRepository: registry.lab.test
encryptionAlgorithm: ECDSA-P256
networking: {podSubnet: $2, serviceSubnet: $3}
etcd:
  local:
    extraArgs: [{name: unsafe-no-fsync, value: "true"}]
apiServer:
  certSANs: [127.0.0.1]
  extraArgs: [{name: kubelet-certificate-authority, value: /etc/kubernetes/pki/ca.crt}]
controllerManager:
  extraArgs: [{name: leader-elect, value: "false"}]
scheduler:
  extraArgs: [{name: leader-elect, value: "false"}]
---
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
serverTLSBootstrap: true
---
apiVersion: kubeproxy.config.k8s.io/v1alpha1
kind: KubeProxyConfiguration
mode: nftables
# In this mode the default is the node IP alone, which is on the overlay.
nodePortAddresses: [0.0.0.0/0]
conntrack: {maxPerCore: 0, tcpEstablishedTimeout: 0s, tcpCloseWaitTimeout: 0s}
END
kubeadm init --config /root/kubeadm.yaml --ignore-preflight-errors=SystemVerification >&2
mkdir -p /root/.kube
cp /etc/kubernetes/admin.conf /root/.kube/config
{
	# The lab's CoreDNS may be older than the cache's `disable` option.
	kubectl -n kube-system get configmap coredns -o yaml | grep -vE '^ +disable ' | kubectl replace -f -
	# Drover leaves an adopted host's kubelet alone, so its serving certificate is the administrator's to approve.
	# kubeadm restarts the kubelet, which then asks again.
	until [ -e /var/lib/kubelet/pki/kubelet-server-current.pem ]; do
		kubectl get csr -o name --field-selector spec.signerName=kubernetes.io/kubelet-serving | xargs -r kubectl certificate approve
		sleep 0.3
	done
} >&2
cat /etc/kubernetes/admin.conf
