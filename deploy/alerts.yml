# Prometheus alerts for `undaunted serve`. They expect it to be scraped as the job "undaunted".
#
# A call that was recovered needs nobody, so only what reaches a caller, or soon will, is critical.
groups:
  - name: undaunted
    rules:
      - alert: UndauntedNotAnswering
        expr: up{job="undaunted"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The proxy at {{ $labels.instance }} is not answering"
          description: Agents that use it cannot reach their providers. A scrape with the wrong token also fails.

      - alert: UndauntedCallsFailing
        expr: |
          sum by (route) (rate(undaunted_calls_total{outcome=~"failure|unknown"}[5m]))
            / sum by (route) (rate(undaunted_calls_total[5m])) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls on {{ $labels.route }} are failing"
          description: The status page lists the latest, each with its cause.

      - alert: UndauntedCallersWaiting
        expr: sum by (route, target) (undaunted_target_waiting and on (instance, route, target) undaunted_target_state{state=~"down|out|partial"}) > 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "Callers are waiting for {{ $labels.route }}/{{ $labels.target }}"
          description: No fallback is taking them, and they will fail when `max_wait` runs out.

      - alert: UndauntedOverloaded
        expr: sum by (instance) (rate(undaunted_refusals_total{code="proxy_busy"}[5m])) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "The proxy at {{ $labels.instance }} is turning calls away"
          description: It is at its limit of calls or of memory. Raise `max_held_mib`, or add a proxy.

      - alert: UndauntedTargetDown
        expr: max by (route, target) (undaunted_target_state{state=~"down|skipped|failing"}) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.route }}/{{ $labels.target }} is down"
          description: Its calls go to a fallback, or wait.

      - alert: UndauntedQuotaExhausted
        expr: |
          sum by (route, target) (
            increase(undaunted_attempts_total{result="quota_exhausted"}[10m]) > 0
            or (undaunted_attempts_total{result="quota_exhausted"} unless undaunted_attempts_total offset 10m)
          )
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.route }}/{{ $labels.target }} has run out of credit"
          description: Once the account is paid, `undaunted try-now` sends it calls again at once.

      - alert: UndauntedTargetLeftOut
        expr: max by (route, target) (undaunted_target_state{state="out"}) == 1
        for: 12h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.route }}/{{ $labels.target }} has been out of service for 12 hours"
          description: If it was forgotten, run `undaunted put-back`.

      - alert: UndauntedUnknownWrites
        # Proxies that share a ledger count the same writes.
        expr: max(undaunted_unknown_writes) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Writes whose outcome is unknown: {{ $value }}"
          description: Their repeats are refused until somebody checks with the receiver, and settles them.

      - alert: UndauntedLedgerUnreadable
        expr: undaunted_ledger_readable == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The proxy at {{ $labels.instance }} cannot read its ledger"
          description: A write that cannot be recorded is not sent. `undaunted status --proxy` gives the cause.

      - alert: UndauntedReloadFailed
        expr: undaunted_last_reload_successful == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The proxy at {{ $labels.instance }} has refused its new configuration"
          description: It is running on the old one, and would not start again. Its log gives the cause.
