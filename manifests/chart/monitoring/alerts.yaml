groups:
  - name: paddock
    rules:
      - alert: PaddockDown
        expr: absent(paddock_certificate_expiry_timestamp_seconds)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of Paddock serves admission, so no runner pod can be created and no job is guarded.
      - alert: PaddockPoolStalled
        expr: max by (namespace, kind, name, reason) (paddock_pool_problem{needs_action="true"}) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} needs attention ({{ $labels.reason }}). Run: paddock doctor -n {{ $labels.namespace }}"
      - alert: PaddockPoolHasNoRunners
        expr: >-
          max by (namespace, kind, name) (paddock_runners_desired) > 0
          and sum by (namespace, kind, name) (max_over_time(paddock_runners{state=~"idle|busy"}[5m])) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} {{ $labels.name }} has no runner online. Run: paddock doctor -n {{ $labels.namespace }}"
      - alert: PaddockGitHubBudgetLow
        expr: min by (credential, resource) (paddock_github_rate_limit_remaining / paddock_github_rate_limit) < 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Credential {{ $labels.credential }} has under a tenth of its hourly budget left.
      - alert: PaddockTokenNotRenewed
        expr: max by (namespace, secret) (paddock_registration_token_expiry_timestamp_seconds) - time() < 900
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A registration token in {{ $labels.namespace }} expires within 15 minutes, and new runners will wait.
      - alert: PaddockCertificateExpiring
        expr: min(paddock_certificate_expiry_timestamp_seconds) - time() < 86400
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The webhook's certificate expires within a day.
      - alert: PaddockAdmissionErrors
        expr: sum by (webhook) (rate(paddock_admission_requests_total{result="error"}[10m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.webhook }} webhook fails with internal errors.
      - alert: PaddockDeliveriesRefused
        expr: sum by (result) (rate(paddock_webhook_deliveries_total{result=~"401|503"}[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: GitHub's deliveries are answered with {{ $labels.result }}, so autoscaling falls back on polling.
      - alert: PaddockJobKilled
        expr: sum by (cause) (increase(paddock_jobs_killed_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The platform has killed a job ({{ $labels.cause }}). Run: paddock jobs -A --failed"
      - alert: PaddockJobHasNoPool
        expr: max(paddock_jobs_unmatched) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A job has been queued for five minutes, and no pool can run it. Find it with: paddock jobs -A"
      - alert: PaddockJobWaitsLong
        expr: max by (namespace, kind, name) (paddock_oldest_queued_job_age_seconds) > 900
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "A job has waited 15 minutes for {{ $labels.kind }} {{ $labels.name }}. Run: paddock jobs -n {{ $labels.namespace }}"
