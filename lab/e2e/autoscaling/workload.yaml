apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  selector:
    matchLabels: {app: worker}
  template:
    metadata:
      labels: {app: worker}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: worker
          image: registry.lab.test/busybox:latest
          # The load is a file in memory, which takes no CPU from the lab and ends by itself.
          command: [sh, -c, 'until [ -e /load/ballast ]; do sleep 1; done; sleep 180; rm /load/ballast; exec sleep inf']
          volumeMounts: [{name: load, mountPath: /load}]
          resources:
            requests: {cpu: 1500m, memory: 64Mi}
      volumes: [{name: load, emptyDir: {medium: Memory}}]
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: worker}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
  minReplicas: 1
  maxReplicas: 2
  metrics:
    - type: Resource
      resource: {name: memory, target: {type: Utilization, averageUtilization: 50}}
  behavior:
    scaleDown: {stabilizationWindowSeconds: 0}
