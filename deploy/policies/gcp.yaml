# gcloud iam roles create drover --project PROJECT --file gcp.yaml
#
# A Fleet with a serviceAccount also needs roles/iam.serviceAccountUser, granted on that account alone.
title: Drover
description: Buys and removes the machines of a Kubernetes cluster.
stage: GA
includedPermissions:
  # The catalog and the quotas. The price list needs no permission, only its API turned on.
  - compute.machineTypes.list
  - compute.regions.get
  - compute.regions.list
  # Servers.
  - compute.disks.create
  - compute.disks.setLabels
  - compute.images.get
  - compute.images.getFromFamily
  - compute.images.useReadOnly
  - compute.instances.create
  - compute.instances.delete
  - compute.instances.get
  - compute.instances.list
  - compute.instances.setLabels
  - compute.instances.setMetadata
  - compute.instances.setServiceAccount
  - compute.instances.setTags
  - compute.subnetworks.get
  - compute.subnetworks.use
  - compute.subnetworks.useExternalIp
  - compute.zoneOperations.get
  # Firewall rules.
  - compute.firewalls.create
  - compute.firewalls.delete
  - compute.firewalls.list
  - compute.globalOperations.get
  - compute.networks.updatePolicy
  # Suspend and resume.
  - compute.disks.createSnapshot
  - compute.snapshots.create
  - compute.snapshots.delete
  - compute.snapshots.get
  - compute.snapshots.list
  - compute.snapshots.setLabels
  - compute.snapshots.useReadOnly
  # Load balancers.
  - compute.instanceGroups.get
  - compute.instanceGroups.list
  - compute.instanceGroups.update
  - compute.instances.use
