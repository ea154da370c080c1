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
    - forbidigo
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
      # Each folder has a rule that lists the packages of ours that it may import, from the top layer down.
      # An entry covers its subfolders, unless it ends in $. Tests may import anything.
      rules:
        # Layer 6: flags.
        cmd:
          files: ["${base-path}/cmd/**", "!$test"]
          list-mode: lax
          deny: &ours
            - { pkg: github.com/tokwire/tokwire, desc: it breaks the layers in .golangci.yml }
          allow:
            - github.com/tokwire/tokwire/internal/app
            - github.com/tokwire/tokwire/proxy
            - github.com/tokwire/tokwire/exporter
            - github.com/tokwire/tokwire/internal/web
            - github.com/tokwire/tokwire/internal/present
            - github.com/tokwire/tokwire/internal/analysis
            - github.com/tokwire/tokwire/internal/history
            - github.com/tokwire/tokwire/internal/measure
            - github.com/tokwire/tokwire/internal/engines
            - github.com/tokwire/tokwire/internal/explain
            - github.com/tokwire/tokwire/accounting
            - github.com/tokwire/tokwire/sseparse
            - github.com/tokwire/tokwire/internal/wire
            - github.com/tokwire/tokwire/internal/note
            - github.com/tokwire/tokwire/internal/spool
            - github.com/tokwire/tokwire/internal/sim
        # Layer 5: the commands.
        app:
          files: ["${base-path}/internal/app/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/tokwire/tokwire/internal/app
            - github.com/tokwire/tokwire/proxy
            - github.com/tokwire/tokwire/exporter
            - github.com/tokwire/tokwire/internal/web
            - github.com/tokwire/tokwire/internal/present
            - github.com/tokwire/tokwire/internal/analysis
            - github.com/tokwire/tokwire/internal/history
            - github.com/tokwire/tokwire/internal/measure
            - github.com/tokwire/tokwire/internal/engines
            - github.com/tokwire/tokwire/internal/explain
            - github.com/tokwire/tokwire/accounting
            - github.com/tokwire/tokwire/sseparse
            - github.com/tokwire/tokwire/internal/wire
            - github.com/tokwire/tokwire/internal/note
            - github.com/tokwire/tokwire/internal/spool
            - github.com/tokwire/tokwire/internal/sim
        # Layer 4: the ways in, and the outputs. The outputs know only records.
        proxy:
          files: ["${base-path}/proxy/*.go", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/tokwire/tokwire/internal/relay
            - github.com/tokwire/tokwire/internal/upstream
            - github.com/tokwire/tokwire/internal/measure
            - github.com/tokwire/tokwire/internal/engines
            - github.com/tokwire/tokwire/internal/explain
            - github.com/tokwire/tokwire/accounting
            - github.com/tokwire/tokwire/sseparse
            - github.com/tokwire/tokwire/internal/wire
            - github.com/tokwire/tokwire/internal/note
            - github.com/tokwire/tokwire/internal/spool
        tokhttp:
          files: ["${base-path}/proxy/tokhttp/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/tokwire/tokwire/internal/upstream
            - github.com/tokwire/tokwire/internal/measure
            - github.com/tokwire/tokwire/internal/engines
            - github.com/tokwire/tokwire/internal/explain
            - github.com/tokwire/tokwire/accounting
            - github.com/tokwire/tokwire/sseparse
            - github.com/tokwire/tokwire/internal/wire
            - github.com/tokwire/tokwire/internal/note
            - github.com/tokwire/tokwire/internal/spool
        exporter:
          files: ["${base-path}/exporter/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/tokwire/tokwire/internal/engines
            - github.com/tokwire/tokwire/internal/explain
            - github.com/tokwire/tokwire/accounting
            - github.com/tokwire/tokwire/sseparse
            - github.com/tokwire/tokwire/internal/note
            - github.com/tokwire/tokwire/internal/spool
        # The answering half, from the page down to the records.
        web:
          files: ["${base-path}/internal/web/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/tokwire/tokwire/internal/present
            - github.com/tokwire/tokwire/internal/analysis
            - github.com/tokwire/tokwire/internal/history
            - github.com/tokwire/tokwire/internal/engines
            - github.com/tokwire/tokwire/internal/explain
            - github.com/tokwire/tokwire/accounting
            - github.com/tokwire/tokwire/sseparse
            - github.com/tokwire/tokwire/internal/note
        present:
          files: ["${base-path}/internal/present/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/tokwire/tokwire/internal/analysis
            - github.com/tokwire/tokwire/internal/history
            - github.com/tokwire/tokwire/internal/engines
            - github.com/tokwire/tokwire/internal/explain
            - github.com/tokwire/tokwire/accounting
            - github.com/tokwire/tokwire/sseparse
            - github.com/tokwire/tokwire/internal/note
        analysis:
          files: ["${base-path}/internal/analysis/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/tokwire/tokwire/internal/analysis
            - github.com/tokwire/tokwire/internal/history
            - github.com/tokwire/tokwire/internal/engines
            - github.com/tokwire/tokwire/internal/explain
            - github.com/tokwire/tokwire/accounting
            - github.com/tokwire/tokwire/sseparse
            - github.com/tokwire/tokwire/internal/note
        history:
          files: ["${base-path}/internal/history/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/tokwire/tokwire/accounting
        # Layer 3: moving bytes.
        forward:
          files: ["${base-path}/internal/relay/forward/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/tokwire/tokwire/internal/relay$
            - github.com/tokwire/tokwire/internal/upstream
            - github.com/tokwire/tokwire/internal/measure
            - github.com/tokwire/tokwire/internal/engines
            - github.com/tokwire/tokwire/internal/explain
            - github.com/tokwire/tokwire/accounting
            - github.com/tokwire/tokwire/sseparse
            - github.com/tokwire/tokwire/internal/wire
            - github.com/tokwire/tokwire/internal/note
            - github.com/tokwire/tokwire/internal/spool
        relay:
          files: ["${base-path}/internal/relay/*.go", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/tokwire/tokwire/internal/upstream
            - github.com/tokwire/tokwire/internal/measure
            - github.com/tokwire/tokwire/internal/engines
            - github.com/tokwire/tokwire/internal/explain
            - github.com/tokwire/tokwire/accounting
            - github.com/tokwire/tokwire/sseparse
            - github.com/tokwire/tokwire/internal/wire
            - github.com/tokwire/tokwire/internal/note
            - github.com/tokwire/tokwire/internal/spool
        upstream:
          files: ["${base-path}/internal/upstream/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/tokwire/tokwire/internal/measure
            - github.com/tokwire/tokwire/internal/engines
            - github.com/tokwire/tokwire/internal/explain
            - github.com/tokwire/tokwire/accounting
            - github.com/tokwire/tokwire/sseparse
            - github.com/tokwire/tokwire/internal/wire
            - github.com/tokwire/tokwire/internal/note
            - github.com/tokwire/tokwire/internal/spool
        # Layer 2: measuring, and records in words.
        measure:
          files: ["${base-path}/internal/measure/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/tokwire/tokwire/internal/measure
            - github.com/tokwire/tokwire/internal/engines
            - github.com/tokwire/tokwire/accounting
            - github.com/tokwire/tokwire/sseparse
            - github.com/tokwire/tokwire/internal/note
        engines:
          files: ["${base-path}/internal/engines/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/tokwire/tokwire/accounting
            - github.com/tokwire/tokwire/sseparse
            - github.com/tokwire/tokwire/internal/note
        explain:
          files: ["${base-path}/internal/explain/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/tokwire/tokwire/accounting
            - github.com/tokwire/tokwire/sseparse
            - github.com/tokwire/tokwire/internal/note
        # Layer 1: events and records.
        accounting:
          files: ["${base-path}/accounting/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/tokwire/tokwire/sseparse
            - github.com/tokwire/tokwire/internal/note
        # Layer 0.
        wire:
          files: ["${base-path}/internal/wire/**", "!$test"]
          list-mode: lax
          deny: *ours
          allow:
            - github.com/tokwire/tokwire/internal/wire/buffers
            - github.com/tokwire/tokwire/internal/wire/websocket
        # sseparse and the rest of layer 0 import nothing of ours. That keeps the simulator an independent witness.
        standalone:
          files: ["${base-path}/sseparse/**", "${base-path}/internal/spool/**", "${base-path}/internal/note/**", "${base-path}/internal/sim/**", "!$test"]
          list-mode: lax
          deny: *ours
        # A new folder can import nothing until it has a rule above and a line here.
        this-folder-has-no-layer:
          files:
            - $all
            - "!$test"
            - "!${base-path}/cmd/**"
            - "!${base-path}/internal/app/**"
            - "!${base-path}/proxy/*.go"
            - "!${base-path}/proxy/tokhttp/**"
            - "!${base-path}/exporter/**"
            - "!${base-path}/internal/web/**"
            - "!${base-path}/internal/present/**"
            - "!${base-path}/internal/analysis/**"
            - "!${base-path}/internal/history/**"
            - "!${base-path}/internal/relay/*.go"
            - "!${base-path}/internal/relay/forward/**"
            - "!${base-path}/internal/upstream/**"
            - "!${base-path}/internal/measure/**"
            - "!${base-path}/internal/engines/**"
            - "!${base-path}/internal/explain/**"
            - "!${base-path}/accounting/**"
            - "!${base-path}/sseparse/**"
            - "!${base-path}/internal/wire/**"
            - "!${base-path}/internal/spool/**"
            - "!${base-path}/internal/note/**"
            - "!${base-path}/internal/sim/**"
            - "!${base-path}/internal/test/**"
          list-mode: strict
          allow: [nothing]

        no-io:
          files: ["${base-path}/internal/measure/**", "${base-path}/internal/engines/**", "${base-path}/accounting/**", "${base-path}/sseparse/**", "!$test"]
          deny:
            - { pkg: net$, desc: bytes and times are arguments here }
            - { pkg: net/http, desc: bytes and times are arguments here }
            - { pkg: os, desc: bytes and times are arguments here }
            - { pkg: syscall, desc: bytes and times are arguments here }
            - { pkg: github.com/prometheus, desc: records are the only output here }
        fasthttp:
          files: [$all, "!$test", "!${base-path}/internal/relay/*.go", "!${base-path}/internal/test/**"]
          deny:
            - { pkg: github.com/valyala/fasthttp, desc: it stays in internal/relay }
        goproxy:
          files: [$all, "!$test", "!${base-path}/internal/relay/forward/**"]
          deny:
            - { pkg: github.com/elazarl/goproxy, desc: it stays in internal/relay/forward }
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: this package has no clock, so take the time as an argument
        - pattern: ^context\.With(Timeout|Deadline)(Cause)?$
          msg: this package has no clock, so take the time as an argument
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
      # Only the measuring code is denied a clock, and its tests are not.
      - linters: [forbidigo]
        path-except: ^(accounting|sseparse|internal/measure|internal/engines)/
      - linters: [forbidigo]
        path: _test\.go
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
