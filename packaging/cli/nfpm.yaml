name: drover
arch: ${ARCH}
version: ${VERSION}
section: admin
maintainer: Drover maintainers <maintainers@drover.dev>
description: |-
  command line for Drover
  Manages the Fleets and machines of a Drover coordinator.
deb:
  compression: zstd
contents:
  - {src: "dist/${ARCH}/drover", dst: /usr/bin/drover, expand: true}
  - {src: dist/completion.bash, dst: /usr/share/bash-completion/completions/drover}
  - {src: dist/completion.zsh, dst: /usr/share/zsh/vendor-completions/_drover}
  - {src: dist/completion.fish, dst: /usr/share/fish/vendor_completions.d/drover.fish}
