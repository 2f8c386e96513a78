# Values for the aws-ebs-csi-driver chart. See docs/volumes.md.
controller:
  # With a region and a key of its own it needs no metadata service, so it can run on the control plane.
  region: us-east-1
  replicaCount: 1
  nodeSelector:
    node-role.kubernetes.io/control-plane: ""
  tolerations:
    - key: node-role.kubernetes.io/control-plane
      operator: Exists
awsAccessSecret:
  name: aws-secret
  keyId: key_id
  accessKey: access_key
node:
  nodeSelector:
    cfke.io/provider: aws
  tolerateAllTaints: true
  # The plugin learns its instance from the metadata service, which by default only the host may reach.
  hostNetwork: true
