#cloud-config
# Joins a server from your own apt repository, for user data that has other work to do too. Where joining is all that
# it has to do, `drover tokens create --cloud-init` prints user data that needs no repository.
#
# Fill in the repository and its key (`gpg --armor --export KEY`), and paste the line that `drover tokens create` prints.
write_files:
  # Not cloud-init's `apt.sources`, whose keys need gpg, which minimal images lack.
  - path: /etc/apt/keyrings/drover.asc
    content: |
      -----BEGIN PGP PUBLIC KEY BLOCK-----
      ...
      -----END PGP PUBLIC KEY BLOCK-----
  - path: /etc/apt/sources.list.d/drover.list
    content: |
      deb [signed-by=/etc/apt/keyrings/drover.asc] https://apt.example.com stable main
packages: [drover-agent]
runcmd:
  - DROVER_JOIN_TOKEN=TOKEN drover-agent join --server https://coordinator.example.com:7443 --ca-pin PIN
