#cloud-config
# Joins a server from your own apt repository, for user data that has other work to do too. Where joining is all that
# it has to do, `drover tokens create --cloud-init` prints user data that needs no repository.
#
# Fill in the repository and its key (`gpg --armor --export KEY`), and paste the line that `drover tokens create` prints.
apt:
  sources:
    drover:
      source: deb [signed-by=$KEY_FILE] https://apt.example.com stable main
      key: |
        -----BEGIN PGP PUBLIC KEY BLOCK-----
        ...
        -----END PGP PUBLIC KEY BLOCK-----
packages: [drover-agent]
runcmd:
  - DROVER_JOIN_TOKEN=TOKEN drover-agent join --server https://coordinator.example.com:7443 --ca-pin PIN
