version: "2"

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - asciicheck
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocritic
    - intrange
    - makezero
    - mirror
    - modernize
    - nilnesserr
    - nolintlint
    - nosprintfhostport
    - reassign
    - revive
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
    - zerologlint
  settings:
    depguard:
      rules:
        sseparse:
          files: ["**/sseparse/*.go", "!$test"]
          deny:
            - { pkg: github.com/tokwire/tokwire, desc: it stands alone }
            - { pkg: net/http, desc: it knows bytes only }
            - { pkg: github.com/valyala/fasthttp, desc: it knows bytes only }
        accounting:
          files: ["**/accounting/*.go", "!$test"]
          deny:
            - { pkg: net/http, desc: it is pure }
            - { pkg: github.com/valyala/fasthttp, desc: it is pure }
            - { pkg: github.com/prometheus, desc: it is pure }
        proxy:
          files: ["**/proxy/*.go", "!$test"]
          deny:
            - { pkg: github.com/tokwire/tokwire/exporter, desc: the observer is the only way out }
        exporter:
          files: ["**/exporter/*.go", "!$test"]
          deny:
            - { pkg: github.com/tokwire/tokwire/proxy, desc: it knows records only }
    errcheck:
      # Printing to a terminal or a buffer has no failure to act on.
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    rules:
      - linters: [errcheck]
        text: "Close` is not checked"
      # A test's peer may be gone on purpose. What matters is asserted on the other side.
      - linters: [errcheck]
        path: _test\.go
        text: "(Write|WriteString|Copy|Flush|Deadline|Serve)` is not checked"

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/tokwire/tokwire]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
