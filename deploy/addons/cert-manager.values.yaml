# Helm values that put all of cert-manager on the control plane. A webhook on a worker would keep that machine, and
# with no worker left could refuse the very objects that bring one back.
nodeSelector: &selector
  node-role.kubernetes.io/control-plane: ""
tolerations: &tolerations
  - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
webhook: {nodeSelector: *selector, tolerations: *tolerations}
cainjector: {nodeSelector: *selector, tolerations: *tolerations}
startupapicheck: {nodeSelector: *selector, tolerations: *tolerations}
