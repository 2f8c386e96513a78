# A patch that moves an add-on's Deployment to the control plane, so that it keeps no bought machine running:
#
#   kubectl -n kube-system patch deployment coredns --patch-file deploy/addons/control-plane.yaml
#   kubectl -n kube-system patch deployment metrics-server --patch-file deploy/addons/control-plane.yaml
#
# It replaces the Deployment's tolerations. `kubeadm upgrade` undoes it for CoreDNS: apply it again afterwards.
spec:
  template:
    spec:
      nodeSelector:
        node-role.kubernetes.io/control-plane: ""
      tolerations:
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
        - {key: CriticalAddonsOnly, operator: Exists}
