name: drover-coordinator
arch: ${ARCH}
version: ${VERSION}
section: admin
priority: optional
umask: 0o022
maintainer: Drover maintainers <maintainers@drover.dev>
description: |-
  coordinator for Drover
  Buys the cheapest machines that a Kubernetes cluster's pods need,
  and removes idle ones.
depends: [systemd, ca-certificates]
recommends: [drover]
deb:
  compression: zstd
contents:
  - {src: packaging/copyright, dst: /usr/share/doc/drover-coordinator/copyright}
  - {src: dist/drover-coordinator.changelog.gz, dst: /usr/share/doc/drover-coordinator/changelog.gz}
  - {src: packaging/lintian-overrides, dst: /usr/share/lintian/overrides/drover-coordinator}
  - {src: "dist/${ARCH}/drover-coordinator", dst: /usr/bin/drover-coordinator, expand: true}
  - {src: "dist/drover-agent_*.deb", dst: /usr/share/drover/packages/}
  - {src: systemd/drover-coordinator.service, dst: /usr/lib/systemd/system/}
  - {src: packaging/coordinator/sysusers.conf, dst: /usr/lib/sysusers.d/drover.conf}
scripts:
  postinstall: packaging/coordinator/postinst
  preremove: packaging/coordinator/prerm
  postremove: packaging/coordinator/postrm
