# Sets up the first member, once, on a control-plane host that has the label drover.dev/coordinator=first.
# It is the only pod that sees the administrator's kubeconfig. See docs/availability.md.
apiVersion: batch/v1
kind: Job
metadata:
  name: drover-init
  namespace: kube-system
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      hostNetwork: true
      automountServiceAccountToken: false
      nodeSelector:
        drover.dev/coordinator: first
      tolerations:
        - operator: Exists
      containers:
        - name: init
          image: drover.dev/drover-coordinator:0.1.0
          # Machines must be able to reach this address. A stable DNS name is better.
          args: [init, --advertise=$(HOST_IP)]
          env:
            - name: HOST_IP
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: data, mountPath: /var/lib/drover-coordinator}
            - {name: admin, mountPath: /etc/kubernetes/admin.conf, readOnly: true}
      volumes:
        - name: data
          hostPath: {path: /var/lib/drover-coordinator, type: DirectoryOrCreate}
        - name: admin
          hostPath: {path: /etc/kubernetes/admin.conf, type: File}
