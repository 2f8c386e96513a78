name: drover-agent
arch: ${ARCH}
version: ${VERSION}
section: admin
priority: optional
umask: 0o022
maintainer: Drover maintainers <maintainers@drover.dev>
description: |-
  node agent for Drover
  Joins a host to a Kubernetes cluster over WireGuard, and runs its kubelet.
depends: [systemd, libc6 (>= 2.34)]
recommends: [iptables]
deb:
  # Every new machine unpacks this while pods wait.
  compression: zstd
contents:
  - {src: packaging/copyright, dst: /usr/share/doc/drover-agent/copyright}
  - {src: dist/drover-agent.changelog.gz, dst: /usr/share/doc/drover-agent/changelog.gz}
  - {src: packaging/lintian-overrides, dst: /usr/share/lintian/overrides/drover-agent}
  - {src: "dist/${ARCH}/drover-agent", dst: /usr/bin/drover-agent, expand: true}
  - {src: "dist/${ARCH}/drover-nvml", dst: /usr/libexec/drover/drover-nvml, expand: true}
  - {src: systemd/drover-agent.service, dst: /usr/lib/systemd/system/}
  - {src: systemd/drover-wireguard.service, dst: /usr/lib/systemd/system/}
  - {src: systemd/drover-containerd.service, dst: /usr/lib/systemd/system/}
  - {src: systemd/drover-kubelet.service, dst: /usr/lib/systemd/system/}
scripts:
  postinstall: packaging/agent/postinst
  preremove: packaging/agent/prerm
  postremove: packaging/agent/postrm
