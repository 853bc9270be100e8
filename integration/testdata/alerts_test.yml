# For `promtool test rules`. Each fault starts at minute 5, and one alert must stand for all who report it.
# TestEveryProblemShowsOnEverySurface checks that each code fires an alert.
rule_files: [../../deploy/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'sluice_problem{job="j",instance="a",code="member_unreachable",severity="warning",member="c"}', values: _x5 1x30 }
      - { series: 'sluice_problem{job="j",instance="b",code="member_unreachable",severity="warning",member="c"}', values: _x5 1x30 }
      - { series: 'sluice_problem{job="j",instance="a",code="stream_abandoned",severity="warning",tag="t"}', values: _x5 1x30 }
      - { series: 'sluice_problem{job="j",instance="b",code="stream_abandoned",severity="warning",tag="t"}', values: _x5 1x30 }
      - { series: 'sluice_problem{job="j",instance="a",code="member_lagging",severity="warning",member="b"}', values: _x5 1x30 }
      - { series: 'sluice_problem{job="j",instance="c",code="no_quorum",severity="critical"}', values: _x5 1x30 }
      - { series: 'sluice_problem{job="j",instance="a",code="writes_refused",severity="critical",member="a"}', values: _x5 1x30 }
      - { series: 'sluice_problem{job="j",instance="a",code="backup_ended",severity="critical",tag="nightly"}', values: _x5 1x30 }
      - { series: 'sluice_problem{job="j",instance="b",code="backup_ended",severity="critical",tag="nightly"}', values: _x5 1x30 }
      - { series: 'sluice_flush_allowed{job="j",instance="a"}', values: 0x4 1x30 }
      # One node of j is down, the only node of lone, and a program that is not Sluice.
      - { series: 'up{job="j",instance="a"}', values: 1x35 }
      - { series: 'up{job="j",instance="c"}', values: 1x4 0x30 }
      - { series: 'sluice_info{job="j",instance="a"}', values: 1x35 }
      - { series: 'up{job="lone",instance="a"}', values: 1x4 0x30 }
      - { series: 'sluice_info{job="lone",instance="a"}', values: 1x4 stale }
      - { series: 'up{job="other",instance="x"}', values: 1x4 0x30 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 4m, exp_samples: [] }
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - { labels: '{alertname="SluiceMemberDown"}', value: 1 }
          - { labels: '{alertname="SluiceStreamAbandoned"}', value: 1 }
          - { labels: '{alertname="SluicePeerLagging"}', value: 1 }
          - { labels: '{alertname="SluiceNoLeader"}', value: 1 }
          - { labels: '{alertname="SluiceWritesRefused"}', value: 1 }
          - { labels: '{alertname="SluiceProblem"}', value: 1 }
          - { labels: '{alertname="SluiceClusterDown"}', value: 1 }
          - { labels: '{alertname="SluiceFlushAllowed"}', value: 1 }
    alert_rule_test:
      - alertname: SluiceProblem
        eval_time: 25m
        exp_alerts:
          - exp_labels: { job: j, code: backup_ended, severity: critical, tag: nightly }
            exp_annotations:
              summary: j has the problem backup_ended, with nightly.
              next: Run `sluice node status`, which gives the cause and the next step.

  - name: a problem that passes at once, such as an election, wakes nobody
    interval: 15s
    input_series:
      - { series: 'sluice_problem{job="j",instance="a",code="no_leader",severity="warning"}', values: 1 1 stale }
    promql_expr_test:
      - { expr: 'max_over_time(ALERTS{alertstate="firing"}[10m])', eval_time: 10m, exp_samples: [] }

  - name: a member of an idle cluster dies, so that nobody lags
    interval: 1m
    input_series:
      - { series: 'sluice_peer_lag_seconds{job="j",instance="a",peer="c"}', values: 0x30 }
      - { series: 'sluice_has_leader{job="j",instance="a"}', values: 1x30 }
      - { series: 'sluice_problem{job="j",instance="a",code="member_unreachable",severity="warning",member="c"}', values: _x5 1x25 }
    alert_rule_test:
      - alertname: SluiceMemberDown
        eval_time: 8m
        exp_alerts:
          - exp_labels: { job: j, code: member_unreachable, severity: warning, member: c }
            exp_annotations:
              summary: c does not answer the other members.
              next: Run `sluice node status`.

  - name: an abandoned backup overflows, and an alert stands although its stream's series end
    interval: 1m
    input_series:
      - { series: 'sluice_stream_abandoned{job="j",instance="a",id="s",kind="backup",tag="t"}', values: 1x14 stale }
      - { series: 'sluice_problem{job="j",instance="a",code="stream_abandoned",severity="warning",tag="t"}', values: 1x14 stale }
      - { series: 'sluice_problem{job="j",instance="a",code="backup_ended",severity="critical",tag="t"}', values: _x15 1x600 }
    promql_expr_test:
      - expr: count by (code) (ALERTS{alertstate="firing"})
        eval_time: 14m
        exp_samples: [{ labels: '{code="stream_abandoned"}', value: 1 }]
      - expr: count by (code) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples: [{ labels: '{code="backup_ended"}', value: 1 }]
      - expr: count by (code) (ALERTS{alertstate="firing"})
        eval_time: 10h
        exp_samples: [{ labels: '{code="backup_ended"}', value: 1 }]
