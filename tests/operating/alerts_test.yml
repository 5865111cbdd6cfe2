# Run by `promtool test rules`. Each rule fires for what it is meant for, and a recovered outage wakes nobody.
rule_files: [../../deploy/alerts.yml]
evaluation_interval: 1m
tests:
  - name: an outage that a fallback covers is only a warning
    interval: 1m
    input_series:
      - { series: 'up{job="undaunted",instance="a"}', values: 1x20 }
      - { series: 'undaunted_target_state{instance="a",route="r",target="t",state="down"}', values: 1x20 }
      - { series: 'undaunted_target_waiting{instance="a",route="r",target="t"}', values: 0x20 }
      - { series: 'undaunted_calls_total{instance="a",route="r",outcome="success"}', values: 0+100x20 }
      - { series: 'undaunted_calls_total{instance="a",route="r",outcome="failure"}', values: 0+1x20 }
      - { series: 'undaunted_attempts_total{instance="a",route="r",target="t",result="quota_exhausted"}', values: 3x20 }
      - { series: 'undaunted_unknown_writes{instance="a"}', values: 0x20 }
      - { series: 'undaunted_ledger_readable{instance="a"}', values: 1x20 }
      - { series: 'undaunted_last_reload_successful{instance="a"}', values: 1x20 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples:
          - { labels: '{alertname="UndauntedTargetDown"}', value: 1 }

  - name: everything that can go wrong does
    interval: 1m
    input_series:
      - { series: 'up{job="undaunted",instance="b"}', values: 0x800 }
      - { series: 'undaunted_target_state{instance="a",route="r",target="t",state="out"}', values: 1x800 }
      - { series: 'undaunted_target_waiting{instance="a",route="r",target="t"}', values: 4x800 }
      - { series: 'undaunted_calls_total{instance="a",route="r",outcome="success"}', values: 0+80x800 }
      - { series: 'undaunted_calls_total{instance="a",route="r",outcome="failure"}', values: 0+20x800 }
      - { series: 'undaunted_refusals_total{instance="a",code="proxy_busy"}', values: 0+1x800 }
      # The series begins with its first failure, so it never shows an increase.
      - { series: 'undaunted_attempts_total{instance="a",route="r",target="t",result="quota_exhausted"}', values: _x725 1x75 }
      - { series: 'undaunted_unknown_writes{instance="a"}', values: 2x800 }
      - { series: 'undaunted_ledger_readable{instance="c"}', values: 0x800 }
      - { series: 'undaunted_last_reload_successful{instance="a"}', values: 0x800 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 730m
        exp_samples:
          - { labels: '{alertname="UndauntedNotAnswering"}', value: 1 }
          - { labels: '{alertname="UndauntedCallsFailing"}', value: 1 }
          - { labels: '{alertname="UndauntedCallersWaiting"}', value: 1 }
          - { labels: '{alertname="UndauntedOverloaded"}', value: 1 }
          - { labels: '{alertname="UndauntedQuotaExhausted"}', value: 1 }
          - { labels: '{alertname="UndauntedTargetLeftOut"}', value: 1 }
          - { labels: '{alertname="UndauntedUnknownWrites"}', value: 1 }
          - { labels: '{alertname="UndauntedLedgerUnreadable"}', value: 1 }
          - { labels: '{alertname="UndauntedReloadFailed"}', value: 1 }
