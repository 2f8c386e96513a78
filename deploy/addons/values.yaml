# Helm values that put an add-on on the control plane, for charts that take nodeSelector and tolerations at the top,
# such as metrics-server:
#
#   helm upgrade --install metrics-server metrics-server/metrics-server -n kube-system -f deploy/addons/values.yaml
nodeSelector:
  node-role.kubernetes.io/control-plane: ""
tolerations:
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
