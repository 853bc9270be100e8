# Prometheus rules for Sluice. List this file under rule_files, and give each cluster a job of its own.
groups:
  - name: sluice
    rules:
      - alert: SluiceStreamAbandoned
        expr: max by (job, id, kind, tag) (sluice_stream_abandoned) == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Nobody reads the stream of {{ $labels.kind }} {{ $labels.tag }}, and every member keeps log for it.
          next: Resume it, or run `sluice node admin reset-streams --id {{ $labels.id }}`.

      - alert: SluicePeerLagging
        expr: max by (job, peer) (sluice_peer_lag_seconds) > 30
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.peer }} lacks writes that are over 30 seconds old."
          next: Run `sluice node status`.

      - alert: SluiceNoLeader
        expr: sluice_has_leader == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} reaches no leader. It serves data, but flushes, joins and backups wait."
          next: Run `sluice node status`.

      - alert: SluiceWritesRefused
        expr: sluice_writes_refused == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} refuses writes for want of disk or memory."
          next: Run `sluice node status`.

      # Leave this one out for clusters that tests flush.
      - alert: SluiceFlushAllowed
        expr: max by (job) (sluice_flush_allowed) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: One FLUSHALL would empty {{ $labels.job }}.
          next: Restart the members without --allow-flush.
