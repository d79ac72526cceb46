# Written by commit e51a01d, format version 2. Never regenerate or edit it.
- data:
    history.v1.json: '{"pool":{"kind":"RunnerSet","name":"ci"},"jobs":[{"id":8589934599,"run":1,"repo":"acme/app","workflow":"CI","name":"build
      \u003c\"linux\"\u003e","url":"https://github.example.com/acme/app/actions/runs/1/job/8589934599","runner":"ci-0-f6b0b827-425c89ed5bb7","reused":true,"spared":true,"pod":"ci-0","node":"node-a","queued":"1999-12-31T23:58:21Z","started":"1999-12-31T23:58:30Z","ended":"1999-12-31T23:59:00Z","created":"1999-12-31T23:58:22Z","released":"1999-12-31T23:58:23Z","bound":"1999-12-31T23:58:24Z","result":"failure","cause":"OutOfMemory","detail":"container
      job"},{"id":2,"ended":"1999-12-31T23:59:10Z","result":"success"},{"id":3,"ended":"1999-12-31T23:59:20Z","cause":"Evicted"},{"id":4,"ended":"1999-12-31T23:59:20Z","cause":"NodeLost"},{"id":5,"ended":"1999-12-31T23:59:20Z","cause":"Preempted"},{"id":6,"ended":"1999-12-31T23:59:20Z","cause":"SpotInterruption"},{"id":7,"ended":"1999-12-31T23:59:20Z","cause":"WaitLimit"},{"id":8,"ended":"1999-12-31T23:59:20Z","cause":"Forced"}]}'
  metadata:
    labels:
      actions.summerwind.dev/state: history
    name: paddock-history-3b4d7b650dac
    namespace: team
    ownerReferences:
    - apiVersion: actions.summerwind.dev/v1alpha1
      kind: RunnerSet
      name: ci
      uid: u
- data:
    history.v1.json: '{"pool":{"kind":"Pod"},"jobs":[{"pod":"bare","ended":"1999-12-31T23:59:59Z"}]}'
  metadata:
    labels:
      actions.summerwind.dev/state: history
    name: paddock-history-af56a9e5d568
    namespace: team
