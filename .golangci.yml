version: "2"

run:
  relative-path-mode: gitroot
  allow-parallel-runners: true

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard # errcheck, ineffassign, staticcheck, unused
  disable: [govet] # go vet runs by itself
  enable:
    - copyloopvar
    - depguard
    - errorlint
    - forbidigo
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars

  settings:
    errorlint:
      errorf: false # hiding a cause with %v is a choice
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: exported
          arguments: [disable-stuttering-check, disable-checks-on-methods]
        - name: package-comments
        - name: error-naming
        - name: error-return
        - name: indent-error-flow
        - name: receiver-naming

    # The imports that a machine may have are listed below. These are the parts of
    # them that would still make a run differ from its replay.
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTimer|NewTicker)$
          msg: a machine takes its time from its Env
        - pattern: ^rand\.(N|Int|Uint|Float|Perm|Shuffle|Norm|Exp)\w*$
          msg: a machine is handed a seeded *rand.Rand
        - pattern: ^fmt\.Print
          msg: a machine's results leave through an Output

    # Imports point one way:
    # clock < protocol < sim, host, coordinator, lease < takt, server < group, adapters < CLI
    depguard:
      rules:
        machines:
          files: ["${config-path}/protocol/**", "${config-path}/internal/coordinator/**", "${config-path}/internal/lease/**", "!$test"]
          deny:
            - { pkg: net, desc: a machine does no I/O }
            - { pkg: os, desc: a machine does no I/O }
            - { pkg: syscall, desc: a machine does no I/O }
            - { pkg: google.golang.org/grpc, desc: a machine does no I/O }
            - { pkg: go.etcd.io, desc: a machine does no I/O }
            - { pkg: sync, desc: a machine has no goroutines }
            - { pkg: context, desc: a machine has no goroutines }
            - { pkg: crypto/rand, desc: a machine is handed a seeded *rand.Rand }
            - { pkg: github.com/takt/takt/sim, desc: a machine does not know its host }
            - { pkg: github.com/takt/takt/internal/host, desc: a machine does not know its host }
        clock:
          list-mode: strict
          files: ["${config-path}/clock/**", "!$test"]
          allow: [$gostd]
        protocol:
          list-mode: lax
          files: ["${config-path}/protocol/**", "!$test"]
          allow:
            - github.com/takt/takt/clock
            - github.com/takt/takt/protocol
          deny:
            - { pkg: github.com/takt/takt, desc: protocols build on clock and on each other only }
        below-the-client:
          files: ["${config-path}/sim/**", "${config-path}/internal/host/**", "${config-path}/internal/coordinator/**", "${config-path}/internal/lease/**", "!$test"]
          deny:
            - { pkg: github.com/takt/takt$, desc: imports point one way }
            - { pkg: github.com/takt/takt/server, desc: imports point one way }
            - { pkg: github.com/takt/takt/group, desc: imports point one way }
            - { pkg: github.com/takt/takt/adapter, desc: imports point one way }
        client:
          files: ["${config-path}/*.go", "!$test"]
          deny:
            - { pkg: go.etcd.io, desc: importing takt links no etcd }
            - { pkg: github.com/takt/takt/server, desc: importing takt links no etcd }
            - { pkg: github.com/takt/takt/internal/engine, desc: importing takt links no etcd }
            - { pkg: github.com/jackc, desc: importing takt links no pgx }
            - { pkg: github.com/takt/takt/group, desc: imports point one way }
            - { pkg: github.com/takt/takt/adapter, desc: imports point one way }
        server:
          files: ["${config-path}/server/**", "!$test"]
          deny:
            - { pkg: github.com/takt/takt/group, desc: imports point one way }
            - { pkg: github.com/takt/takt/adapter, desc: imports point one way }
        below-the-cli:
          files: ["!${config-path}/cmd/**", "!${config-path}/internal/faults/**", "!${config-path}/internal/cli/**", "!$test"]
          deny:
            - { pkg: github.com/takt/takt/internal/cli, desc: imports point one way }

  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path-except: ^(protocol|internal/coordinator|internal/lease)/
      - linters: [forbidigo]
        path: _test\.go$
      - linters: [errcheck]
        source: ^\s*defer\s
      - linters: [errcheck]
        text: fmt\.Fprint
