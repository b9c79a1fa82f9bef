# The faults that should wake someone. Add this file to Prometheus's `rule_files`.
#
# The first rule expects the scrape job to be named `tictactoe`. Each `runbook_url` is a path in
# this project, so put the address of your copy before it.
groups:
  - name: tictactoe
    rules:
      - alert: TictactoeDown
        expr: up{job="tictactoe"} == 0 or absent(up{job="tictactoe"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: A server does not answer.
          runbook_url: docs/operations.md#fault-crash

      # A commit that hangs counts as one failure. But for as long as it hangs, the server leaves
      # out the metrics that it reads from the database. A failover is too short for either part.
      - alert: TictactoeStorageFailing
        expr: |
          sum by (job, instance) (increase(tictactoe_storage_failures_total[2m])) > 0
          or sum by (job, instance) (tictactoe_build_info unless on (job, instance) tictactoe_games_in_progress)
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: The database takes no writes, so nobody can move.
          runbook_url: docs/operations.md#fault-storage

      # The series begins with the first such call, which `increase` alone would miss.
      - alert: TictactoeLogDamaged
        expr: |
          sum by (job, instance) (
            increase(tictactoe_calls_total{code="DATA_LOSS"}[15m]) > 0
            or (
              tictactoe_calls_total{code="DATA_LOSS"}
              unless last_over_time(tictactoe_calls_total{code="DATA_LOSS"}[1h] offset 15m)
            )
          )
        labels:
          severity: critical
        annotations:
          summary: A call met a damaged event.
          runbook_url: docs/operations.md#fault-damage

      - alert: TictactoeOverloaded
        expr: |
          sum by (job, instance) (rate(tictactoe_calls_total{code="RESOURCE_EXHAUSTED"}[5m]))
          / sum by (job, instance) (rate(tictactoe_calls_total[5m])) > 0.05
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Over 5% of calls are refused as OVERLOADED.
          runbook_url: docs/operations.md#fault-overload

      - alert: TictactoeFeedReaderBehind
        expr: tictactoe_feed_lag_seconds > 300
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: A reader of the feed is over five minutes behind.
          runbook_url: docs/operations.md#fault-slow-reader
