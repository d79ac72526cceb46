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
      - alert: PaddockRunnerVersionExpiring
        expr: min by (namespace, kind, name, version) (paddock_runner_version_expiry_timestamp_seconds) - time() < 21 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "GitHub gives no job to runner {{ $labels.version }} of {{ $labels.kind }} {{ $labels.namespace }}/{{ $labels.name }} within three weeks. Use a newer image."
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
  # The objective is that 95% of a pool's jobs start within 30 s, which leaves a budget of 5% for late ones.
  - name: paddock-objective
    rules:
      - record: pool:paddock_jobs_late:ratio_rate5m
        expr: >-
          1 - sum by (namespace, kind, name) (rate(paddock_job_wait_duration_seconds_bucket{le=~"30([.]0)?"}[5m]))
          / sum by (namespace, kind, name) (rate(paddock_job_wait_duration_seconds_count[5m]))
      - record: pool:paddock_jobs_late:ratio_rate30m
        expr: >-
          1 - sum by (namespace, kind, name) (rate(paddock_job_wait_duration_seconds_bucket{le=~"30([.]0)?"}[30m]))
          / sum by (namespace, kind, name) (rate(paddock_job_wait_duration_seconds_count[30m]))
      - record: pool:paddock_jobs_late:ratio_rate1h
        expr: >-
          1 - sum by (namespace, kind, name) (rate(paddock_job_wait_duration_seconds_bucket{le=~"30([.]0)?"}[1h]))
          / sum by (namespace, kind, name) (rate(paddock_job_wait_duration_seconds_count[1h]))
      - record: pool:paddock_jobs_late:ratio_rate6h
        expr: >-
          1 - sum by (namespace, kind, name) (rate(paddock_job_wait_duration_seconds_bucket{le=~"30([.]0)?"}[6h]))
          / sum by (namespace, kind, name) (rate(paddock_job_wait_duration_seconds_count[6h]))
      # At these rates, 2% of a month's budget goes in an hour, or 5% in six. The short window ends the alert soon
      # after the trouble, and a pool needs 20 jobs, so that a few late ones say nothing.
      - alert: PaddockJobsStartLate
        expr: >-
          pool:paddock_jobs_late:ratio_rate1h > 14.4 * 0.05 and pool:paddock_jobs_late:ratio_rate5m > 14.4 * 0.05
          and sum by (namespace, kind, name) (increase(paddock_job_wait_duration_seconds_count[1h])) >= 20
          or pool:paddock_jobs_late:ratio_rate6h > 6 * 0.05 and pool:paddock_jobs_late:ratio_rate30m > 6 * 0.05
          and sum by (namespace, kind, name) (increase(paddock_job_wait_duration_seconds_count[6h])) >= 20
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Too many jobs of {{ $labels.kind }} {{ $labels.name }} wait over 30 s. Run: paddock usage -n {{ $labels.namespace }} --since 1d"
