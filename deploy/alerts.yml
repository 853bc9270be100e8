# Prometheus rules for Sluice. List this file under rule_files, and give each cluster a job of its own.
#
# Every member reports the problems of the whole cluster, so each rule takes them once for a job.
# A problem fires exactly one of these alerts. docs/reference/monitoring.md explains the codes.
groups:
  - name: sluice
    rules:
      - alert: SluiceMemberDown
        expr: max by (job, code, severity, member) (sluice_problem{code="member_unreachable"})
        for: 2m
        annotations:
          summary: "{{ $labels.member }} does not answer the other members."
          next: Run `sluice node status`.

      - alert: SluiceNoLeader
        expr: max by (job, instance, code, severity) (sluice_problem{code=~"no_leader|no_quorum"})
        for: 1m
        annotations:
          summary: "{{ $labels.instance }} reaches no leader. It takes plain writes, but locks, pops, flushes, joins and backups wait."
          next: Run `sluice node status`.

      - alert: SluiceWritesRefused
        expr: max by (job, code, severity, member) (sluice_problem{code="writes_refused"})
        for: 1m
        annotations:
          summary: "{{ $labels.member }} refuses writes for want of disk or memory."
          next: Run `sluice node status`.

      - alert: SluicePeerLagging
        expr: max by (job, code, severity, member) (sluice_problem{code="member_lagging"})
        for: 2m
        annotations:
          summary: "{{ $labels.member }} lacks writes that are over 30 seconds old."
          next: Run `sluice node status`.

      - alert: SluiceStreamAbandoned
        expr: max by (job, code, severity, tag) (sluice_problem{code="stream_abandoned"})
        for: 10m
        annotations:
          summary: Nobody reads the stream of {{ $labels.tag }}, and every member keeps log for it.
          next: Resume it, or end it with the command that `sluice node status` gives.

      # Every other code, and those that a later release adds.
      - alert: SluiceProblem
        expr: >
          max by (job, code, severity, member, tag)
          (sluice_problem{code!~"member_unreachable|no_leader|no_quorum|writes_refused|member_lagging|stream_abandoned"})
        for: 1m
        annotations:
          summary: "{{ $labels.job }} has the problem {{ $labels.code }}{{ with or $labels.member $labels.tag }}, with {{ . }}{{ end }}."
          next: Run `sluice node status`, which gives the cause and the next step.

      # A lone node, or a whole cluster, that is down leaves nobody to report a problem.
      # This finds the jobs by their metrics of the last week. Name yours here to make it last.
      - alert: SluiceClusterDown
        expr: max by (job) (up) == 0 and on (job) last_over_time(sluice_info[7d])
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: No node of {{ $labels.job }} can be scraped.
          next: Check that its nodes are running.

      # Leave this one out for clusters that tests flush.
      - alert: SluiceFlushAllowed
        expr: max by (job) (sluice_flush_allowed) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: One FLUSHALL would empty {{ $labels.job }}.
          next: Restart the members without --allow-flush.
