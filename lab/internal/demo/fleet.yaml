apiVersion: drover.dev/v1
kind: Fleet
metadata: {name: hetzner}
spec:
  account: hetzner
  regions: [hel1]
  requirements:
    - {key: node.kubernetes.io/instance-type, operator: NotIn, values: [cx33]}
  scaleDown: {after: 5s, minAge: 5s, usePaidTime: false}
