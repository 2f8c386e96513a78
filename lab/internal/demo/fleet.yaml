apiVersion: drover.dev/v1
kind: Fleet
metadata: {name: hetzner}
spec:
  account: hetzner
  regions: [hel1]
  # By default an idle machine is kept for the rest of the hour that has been paid for.
  scaleDown: {after: 5s, minAge: 5s, usePaidTime: false}
