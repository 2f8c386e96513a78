name: drover
arch: ${ARCH}
version: ${VERSION}
section: admin
priority: optional
umask: 0o022
maintainer: Drover maintainers <maintainers@drover.dev>
description: |-
  command line for Drover
  Manages the Fleets and machines of a Drover coordinator.
recommends: [openssh-client]
deb:
  compression: zstd
contents:
  - {src: packaging/copyright, dst: /usr/share/doc/drover/copyright}
  - {src: dist/drover.changelog.gz, dst: /usr/share/doc/drover/changelog.gz}
  - {src: packaging/lintian-overrides, dst: /usr/share/lintian/overrides/drover}
  - {src: "dist/${ARCH}/drover", dst: /usr/bin/drover, expand: true}
  - {src: dist/completion.bash, dst: /usr/share/bash-completion/completions/drover}
  - {src: dist/completion.zsh, dst: /usr/share/zsh/vendor-completions/_drover}
  - {src: dist/completion.fish, dst: /usr/share/fish/vendor_completions.d/drover.fish}
