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
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports point one way: cli → node → storage → crdt, and node → raftfsm.
    depguard:
      rules:
        crdt:
          files: ["**/crdt/**", "!$test"]
          list-mode: strict
          allow: [$gostd, github.com/sluicedb/sluice/internal/codec]
        raftfsm:
          files: ["**/raftfsm/**", "!$test"]
          list-mode: strict
          allow: [$gostd]
        storage:
          files: ["**/storage/**", "**/internal/replication/**"]
          deny:
            - { pkg: github.com/sluicedb/sluice/node, desc: storage and replication lie below node }
            - { pkg: github.com/sluicedb/sluice/cli, desc: storage and replication lie below cli }
            - { pkg: github.com/sluicedb/sluice/raftfsm, desc: data never waits for the control plane }
        node:
          files: ["**/node/**"]
          deny:
            - { pkg: github.com/sluicedb/sluice/cli, desc: node lies below cli }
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
