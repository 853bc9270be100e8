# For `promtool test rules`. Each fault starts at minute 5, and one alert must stand for all who report it.
rule_files: [../../deploy/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'sluice_stream_abandoned{job="j",instance="a",id="1",kind="dr",tag="t"}', values: 0x4 1x30 }
      - { series: 'sluice_stream_abandoned{job="j",instance="b",id="1",kind="dr",tag="t"}', values: 0x4 1x30 }
      - { series: 'sluice_peer_lag_seconds{job="j",instance="a",peer="b"}', values: 1x35 }
      - { series: 'sluice_peer_lag_seconds{job="j",instance="a",peer="c"}', values: 0x4 60+60x30 }
      - { series: 'sluice_peer_lag_seconds{job="j",instance="b",peer="c"}', values: 0x4 60+60x30 }
      - { series: 'sluice_has_leader{job="j",instance="a"}', values: 1x35 }
      - { series: 'sluice_has_leader{job="j",instance="c"}', values: 1x4 0x30 }
      - { series: 'sluice_writes_refused{job="j",instance="a"}', values: 0x4 1x30 }
      - { series: 'sluice_flush_allowed{job="j",instance="a"}', values: 0x4 1x30 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 4m, exp_samples: [] }
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - { labels: '{alertname="SluiceStreamAbandoned"}', value: 1 }
          - { labels: '{alertname="SluicePeerLagging"}', value: 1 }
          - { labels: '{alertname="SluiceNoLeader"}', value: 1 }
          - { labels: '{alertname="SluiceWritesRefused"}', value: 1 }
          - { labels: '{alertname="SluiceFlushAllowed"}', value: 1 }
