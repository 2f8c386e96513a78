version: "2"
run:
  build-tags: [simulated, real]
  allow-serial-runners: true
linters:
  default: standard
  enable: [bodyclose, errorlint, gocritic, gosec, misspell, modernize, nilerr, noctx, revive, thelper, unconvert, unparam, usetesting]
  settings:
    errcheck:
      # Closing what was only read has nothing to report.
      exclude-functions: ["(io.Closer).Close", "(io.ReadCloser).Close", "(*os.File).Close", "(net.Conn).Close", "(net.Listener).Close"]
    gosec:
      # Running programs, and reading paths and URLs that an operator names, is what these programs are for.
      excludes: [G104, G107, G204, G301, G302, G304, G306, G702, G703, G704]
formatters:
  enable: [gofmt]
