# One class for each cloud. A volume is made once its pod has a node, and so in the zone of the machine that was bought.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: aws-gp3
provisioner: ebs.csi.aws.com
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
parameters:
  type: gp3
  encrypted: "true"
allowedTopologies:
  - matchLabelExpressions:
      # Without this the scheduler may pick a node of another cloud, where the volume can never be made.
      - key: topology.kubernetes.io/zone
        values: [us-east-1a, us-east-1b, us-east-1c, us-east-1d, us-east-1f]
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: gcp-balanced
provisioner: pd.csi.storage.gke.io
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
parameters:
  type: pd-balanced
allowedTopologies:
  - matchLabelExpressions:
      - key: topology.gke.io/zone
        values: [europe-west4-a, europe-west4-b, europe-west4-c]
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: hetzner-volume
provisioner: csi.hetzner.cloud
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
allowedTopologies:
  - matchLabelExpressions:
      - key: csi.hetzner.cloud/location
        values: [fsn1, nbg1, hel1, ash, hil, sin]
