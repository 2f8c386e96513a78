name: drover-agent
arch: ${ARCH}
version: ${VERSION}
section: admin
maintainer: Drover maintainers <maintainers@drover.dev>
description: |-
  node agent for Drover
  Joins a host to a Kubernetes cluster over WireGuard, and runs its kubelet.
depends: [systemd]
recommends: [iptables]
deb:
  # Every new machine unpacks this while pods wait.
  compression: zstd
contents:
  - {src: "dist/${ARCH}/drover-agent", dst: /usr/bin/drover-agent, expand: true}
  - {src: systemd/drover-agent.service, dst: /lib/systemd/system/}
  - {src: systemd/drover-wireguard.service, dst: /lib/systemd/system/}
  - {src: systemd/drover-containerd.service, dst: /lib/systemd/system/}
  - {src: systemd/drover-kubelet.service, dst: /lib/systemd/system/}
scripts:
  postinstall: packaging/agent/postinst
  preremove: packaging/agent/prerm
  postremove: packaging/agent/postrm
