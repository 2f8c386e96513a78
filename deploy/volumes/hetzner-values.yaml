# Values for the hcloud-csi chart. See docs/volumes.md.
controller:
  # With a default location it needs no metadata service, so it can run on the control plane.
  hcloudVolumeDefaultLocation: hel1
  hcloudToken:
    existingSecret:
      name: hcloud
      key: token
  nodeSelector:
    node-role.kubernetes.io/control-plane: ""
  tolerations:
    - key: node-role.kubernetes.io/control-plane
      operator: Exists
node:
  nodeSelector:
    cfke.io/provider: hetzner
  tolerations:
    - operator: Exists
# The chart's own class would be the cluster's default, and draw every claim that names none to Hetzner.
storageClasses: []
