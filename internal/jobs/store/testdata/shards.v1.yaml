# Written by commit 46b13f2, format version 1. Never regenerate or edit it.
- data:
    "64.1": '{"repo":"acme/app","heard":"2000-01-01T00:00:00Z"}'
    "128.1": '{"repo":"mona/app","personal":true,"labels":["self-hosted"],"heard":"2000-01-01T00:00:00Z"}'
  metadata:
    labels:
      actions.summerwind.dev/installation: f6b0b827
      actions.summerwind.dev/state: jobs-v1
    name: paddock-jobs-f6b0b827-00
    namespace: paddock
- data:
    "8589934599.3": '{"repo":"acme/app","conclusion":"failure","ended":"2000-01-01T00:00:00Z","heard":"2000-01-01T00:00:00Z"}'
  metadata:
    labels:
      actions.summerwind.dev/installation: f6b0b827
      actions.summerwind.dev/state: jobs-v1
    name: paddock-jobs-f6b0b827-07
    namespace: paddock
- data:
    "63.2": '{"repo":"acme/app","enterprise":"big","labels":["linux","GPU"],"runner":"ci-0-f6b0b827-425c89ed5bb7","url":"https://github.example.com/acme/app/actions/runs/1/job/63","created":"1999-12-31T23:00:00Z","started":"1999-12-31T23:59:00Z","heard":"2000-01-01T00:00:00Z"}'
  metadata:
    labels:
      actions.summerwind.dev/installation: f6b0b827
      actions.summerwind.dev/state: jobs-v1
    name: paddock-jobs-f6b0b827-63
    namespace: paddock
