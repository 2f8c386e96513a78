# A patch for the Deployment csi-gce-pd-controller and the DaemonSet csi-gce-pd-node, which have no chart. Both learn
# their project and zone from the metadata service. See docs/volumes.md.
spec:
  template:
    spec:
      nodeSelector:
        cfke.io/provider: gcp
