# Tests of deploy/alerts.yml, which scripts/test-alerts.sh runs. In each, server a has the fault, and
# server b has only a brief or mild form of it.
rule_files:
  - ../deploy/alerts.yml

tests:
  - interval: 30s
    input_series:
      - { series: 'up{job="tictactoe", instance="a"}', values: 1 0x20 }
      - { series: 'up{job="tictactoe", instance="b"}', values: 1x6 0 0 1x12 }
    alert_rule_test:
      - alertname: TictactoeDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: { job: tictactoe, instance: a, severity: critical }
            exp_annotations: &down
              summary: A server does not answer.
              runbook_url: docs/operations.md#fault-crash
      # By then no server is scraped at all.
      - alertname: TictactoeDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: { job: tictactoe, severity: critical }
            exp_annotations: *down

  - interval: 30s
    input_series:
      - { series: 'tictactoe_storage_failures_total{job="tictactoe", instance="a"}', values: 0+100x20 }
      - { series: 'tictactoe_storage_failures_total{job="tictactoe", instance="b"}', values: 0x6 12x14 }
    alert_rule_test:
      - alertname: TictactoeStorageFailing
        eval_time: 5m
        exp_alerts: &storage
          - exp_labels: &server_a { job: tictactoe, instance: a, severity: critical }
            exp_annotations:
              summary: The database takes no writes, so nobody can move.
              runbook_url: docs/operations.md#fault-storage
      - { alertname: TictactoeStorageFailing, eval_time: 7m, exp_alerts: *storage }

  # A commit that hangs.
  - interval: 30s
    input_series:
      - { series: 'tictactoe_storage_failures_total{job="tictactoe", instance="a"}', values: 0 1x20 }
      - { series: 'tictactoe_build_info{job="tictactoe", instance="a", version="1"}', values: 1x20 }
      - { series: 'tictactoe_games_in_progress{job="tictactoe", instance="a"}', values: 7 stale }
      - { series: 'tictactoe_build_info{job="tictactoe", instance="b", version="1"}', values: 1x20 }
      - { series: 'tictactoe_games_in_progress{job="tictactoe", instance="b"}', values: 0x20 }
    alert_rule_test:
      - { alertname: TictactoeStorageFailing, eval_time: 4m, exp_alerts: *storage }
      - { alertname: TictactoeStorageFailing, eval_time: 9m, exp_alerts: *storage }

  - interval: 1m
    input_series:
      - { series: 'tictactoe_calls_total{job="tictactoe", instance="a", code="DATA_LOSS"}', values: _x5 1x30 2x20 stale 2x30 }
      - { series: 'tictactoe_calls_total{job="tictactoe", instance="b", code="NOT_FOUND"}', values: 0+1x60 }
    alert_rule_test:
      - alertname: TictactoeLogDamaged
        eval_time: 6m
        exp_alerts: &damage
          - exp_labels: *server_a
            exp_annotations:
              summary: A call met a damaged event.
              runbook_url: docs/operations.md#fault-damage
      - { alertname: TictactoeLogDamaged, eval_time: 30m, exp_alerts: [] }
      - { alertname: TictactoeLogDamaged, eval_time: 40m, exp_alerts: *damage }
      # One scrape failed 15 minutes before.
      - { alertname: TictactoeLogDamaged, eval_time: 72m, exp_alerts: [] }

  - interval: 1m
    input_series:
      - { series: 'tictactoe_calls_total{job="tictactoe", instance="a", code="OK"}', values: 0+900x20 }
      - { series: 'tictactoe_calls_total{job="tictactoe", instance="a", code="RESOURCE_EXHAUSTED"}', values: 0+100x20 }
      - { series: 'tictactoe_calls_total{job="tictactoe", instance="b", code="OK"}', values: 0+990x20 }
      - { series: 'tictactoe_calls_total{job="tictactoe", instance="b", code="RESOURCE_EXHAUSTED"}', values: 0+10x20 }
    alert_rule_test:
      - { alertname: TictactoeOverloaded, eval_time: 5m, exp_alerts: [] }
      - alertname: TictactoeOverloaded
        eval_time: 15m
        exp_alerts:
          - exp_labels: *server_a
            exp_annotations:
              summary: Over 5% of calls are refused as OVERLOADED.
              runbook_url: docs/operations.md#fault-overload

  - interval: 1m
    input_series:
      - { series: 'tictactoe_feed_lag_seconds{job="tictactoe", instance="a"}', values: 0+60x20 }
      - { series: 'tictactoe_feed_lag_seconds{job="tictactoe", instance="b"}', values: 0x14 90000 40000 0x5 }
    alert_rule_test:
      - alertname: TictactoeFeedReaderBehind
        eval_time: 16m
        exp_alerts:
          - exp_labels: *server_a
            exp_annotations:
              summary: A reader of the feed is over five minutes behind.
              runbook_url: docs/operations.md#fault-slow-reader
