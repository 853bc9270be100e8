version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    gocritic:
      enabled-checks: [initClause]
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point one way: cli → node → storage → crdt, and node → raftfsm.
    depguard:
      rules:
        crdt:
          files: ["**/crdt/**", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/sluicedb/sluice/internal/codec, github.com/sluicedb/sluice/internal/prefetch, github.com/sluicedb/sluice/crdt/hll]
        raftfsm:
          files: ["**/raftfsm/**", "!$test"]
          list-mode: strict
          allow: [$gostd]
        internal:
          files: ["${base-path}/internal/**"]
          list-mode: lax
          allow: [github.com/sluicedb/sluice/internal]
          deny:
            - { pkg: github.com/sluicedb/sluice, desc: internal lies below every other folder }
        storage:
          files: ["**/storage/**", "**/replication/**"]
          deny:
            - { pkg: github.com/sluicedb/sluice/node, desc: storage and replication lie below node }
            - { pkg: github.com/sluicedb/sluice/cli, desc: storage and replication lie below cli }
            - { pkg: github.com/sluicedb/sluice/raftfsm, desc: data never waits for the control plane }
        decision:
          files: ["**/decision/**"]
          deny:
            - { pkg: github.com/sluicedb/sluice/node, desc: the simulator runs decision without a node }
            - { pkg: github.com/sluicedb/sluice/cli, desc: decision lies below cli }
        node:
          files: ["**/node/**"]
          deny:
            - { pkg: github.com/sluicedb/sluice/cli, desc: node lies below cli }
        commands:
          files: ["**/node/internal/engine/**", "**/node/internal/redis/**", "!$test"]
          deny:
            - { pkg: github.com/sluicedb/sluice/node/internal/server, desc: a command's meaning does not depend on a connection }
        cli:
          files: ["**/cli/**"]
          deny:
            - { pkg: github.com/sluicedb/sluice/storage, desc: cli goes through node }
            - { pkg: github.com/sluicedb/sluice/raftfsm, desc: cli goes through node }

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
