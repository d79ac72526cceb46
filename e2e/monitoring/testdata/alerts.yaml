# Cases for "promtool test rules". Each series has a value for every minute.
rule_files: [../../../manifests/chart/monitoring/alerts.yaml]
tests:
  - name: nothing is scraped
    interval: 1m
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="PaddockDown"}', value: 1}

  - name: all is well
    interval: 1m
    input_series:
      - {series: 'paddock_certificate_expiry_timestamp_seconds', values: 400000x90}
      - {series: 'paddock_pool_problem{namespace="team", kind="RunnerSet", name="ci", reason="Capped", needs_action="false"}', values: 1x90}
      - {series: 'paddock_runners_desired{namespace="team", kind="RunnerSet", name="ci"}', values: 2x90}
      - {series: 'paddock_runners{namespace="team", kind="RunnerSet", name="ci", state="idle"}', values: 1x90}
      - {series: 'paddock_runner_version_expiry_timestamp_seconds{namespace="team", kind="RunnerSet", name="ci", version="2.324.0"}', values: 2500000x90}
      - {series: 'paddock_github_rate_limit{credential="operator", resource="core"}', values: 5000x90}
      - {series: 'paddock_github_rate_limit_remaining{credential="operator", resource="core"}', values: 600x90}
      - {series: 'paddock_registration_token_expiry_timestamp_seconds{namespace="team", secret="token"}', values: 1800+60x90}
      - {series: 'paddock_admission_requests_total{webhook="pod", result="refused"}', values: 0+1x90}
      - {series: 'paddock_webhook_deliveries_total{result="200"}', values: 0+1x90}
      - {series: 'paddock_jobs_killed_total{cause="OutOfMemory"}', values: 1x90}
      - {series: 'paddock_jobs_unmatched', values: 0x90}
      - {series: 'paddock_oldest_queued_job_age_seconds{namespace="team", kind="RunnerSet", name="ci"}', values: 60x90}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples: []

  - name: all goes wrong
    interval: 1m
    input_series:
      - {series: 'paddock_certificate_expiry_timestamp_seconds', values: 80000x90}
      - {series: 'paddock_pool_problem{namespace="team", kind="RunnerSet", name="ci", reason="CrashLoop", needs_action="true"}', values: 1x90}
      - {series: 'paddock_runners_desired{namespace="team", kind="RunnerSet", name="ci"}', values: 2x90}
      - {series: 'paddock_runners{namespace="team", kind="RunnerSet", name="ci", state="idle"}', values: 0x90}
      - {series: 'paddock_runner_version_expiry_timestamp_seconds{namespace="team", kind="RunnerSet", name="ci", version="2.324.0"}', values: 1000000x90}
      - {series: 'paddock_github_rate_limit{credential="operator", resource="core"}', values: 5000x90}
      - {series: 'paddock_github_rate_limit_remaining{credential="operator", resource="core"}', values: 400x90}
      - {series: 'paddock_registration_token_expiry_timestamp_seconds{namespace="team", secret="token"}', values: 3600x90}
      - {series: 'paddock_admission_requests_total{webhook="pod", result="error"}', values: 0+1x90}
      - {series: 'paddock_webhook_deliveries_total{result="401"}', values: 0+1x90}
      - {series: 'paddock_jobs_killed_total{cause="OutOfMemory"}', values: 0x80 1x10}
      - {series: 'paddock_jobs_unmatched', values: 1x90}
      - {series: 'paddock_oldest_queued_job_age_seconds{namespace="team", kind="RunnerSet", name="ci"}', values: 0+60x90}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 90m
        exp_samples:
          - {labels: '{alertname="PaddockPoolStalled"}', value: 1}
          - {labels: '{alertname="PaddockPoolHasNoRunners"}', value: 1}
          - {labels: '{alertname="PaddockRunnerVersionExpiring"}', value: 1}
          - {labels: '{alertname="PaddockGitHubBudgetLow"}', value: 1}
          - {labels: '{alertname="PaddockTokenNotRenewed"}', value: 1}
          - {labels: '{alertname="PaddockCertificateExpiring"}', value: 1}
          - {labels: '{alertname="PaddockAdmissionErrors"}', value: 1}
          - {labels: '{alertname="PaddockDeliveriesRefused"}', value: 1}
          - {labels: '{alertname="PaddockJobKilled"}', value: 1}
          - {labels: '{alertname="PaddockJobHasNoPool"}', value: 1}
          - {labels: '{alertname="PaddockJobWaitsLong"}', value: 1}

  - name: every job is late in the seventh hour
    interval: 1m
    input_series:
      - {series: 'paddock_certificate_expiry_timestamp_seconds', values: 400000x480}
      - {series: 'paddock_job_wait_duration_seconds_bucket{namespace="team", kind="RunnerSet", name="ci", le="30"}', values: 0+10x360 3600x59 3610+10x59}
      - {series: 'paddock_job_wait_duration_seconds_count{namespace="team", kind="RunnerSet", name="ci"}', values: 0+10x480}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 380m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 410m
        exp_samples:
          - {labels: '{alertname="PaddockJobsStartLate"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 425m
        exp_samples: []
    alert_rule_test:
      - alertname: PaddockJobsStartLate
        eval_time: 410m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: team, kind: RunnerSet, name: ci}
            exp_annotations:
              summary: "Too many jobs of RunnerSet ci wait over 30 s. Run: paddock usage -n team --since 1d"

  - name: four jobs in ten are late, and the bucket is spelled as Prometheus 3 has it
    interval: 1m
    input_series:
      - {series: 'paddock_certificate_expiry_timestamp_seconds', values: 400000x480}
      - {series: 'paddock_job_wait_duration_seconds_bucket{namespace="team", kind="RunnerSet", name="ci", le="30.0"}', values: 0+6x480}
      - {series: 'paddock_job_wait_duration_seconds_count{namespace="team", kind="RunnerSet", name="ci"}', values: 0+10x480}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 360m
        exp_samples:
          - {labels: '{alertname="PaddockJobsStartLate"}', value: 1}

  - name: two jobs in ten are late
    interval: 1m
    input_series:
      - {series: 'paddock_certificate_expiry_timestamp_seconds', values: 400000x480}
      - {series: 'paddock_job_wait_duration_seconds_bucket{namespace="team", kind="RunnerSet", name="ci", le="30"}', values: 0+8x480}
      - {series: 'paddock_job_wait_duration_seconds_count{namespace="team", kind="RunnerSet", name="ci"}', values: 0+10x480}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 360m
        exp_samples: []

  - name: a quiet pool has ten jobs, and all are late
    interval: 1m
    input_series:
      - {series: 'paddock_certificate_expiry_timestamp_seconds', values: 400000x480}
      - {series: 'paddock_job_wait_duration_seconds_bucket{namespace="team", kind="RunnerSet", name="ci", le="30"}', values: 0x480}
      - {series: 'paddock_job_wait_duration_seconds_count{namespace="team", kind="RunnerSet", name="ci"}', values: 0x360 10x119}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 364m
        exp_samples: []
