# Written by commit e51a01d, format version 2. Never regenerate or edit it.
- data:
    queue.v1.json: '{"pool":{"kind":"RunnerSet","name":"ci"},"jobs":[{"id":3,"repo":"mona/app","queued":"1999-12-31T23:59:51Z","state":"queued","labels":["linux","GPU"],"enterprise":"big","personal":true,"reason":"it
      has the highest priority"},{"run":4,"runner":"ci-1-f6b0b827-0123456789ab","state":"running"},{"id":8589934599,"run":1,"repo":"acme/app","workflow":"CI","name":"build
      \u003c\"linux\"\u003e","url":"https://github.example.com/acme/app/actions/runs/1/job/8589934599","runner":"ci-0-f6b0b827-425c89ed5bb7","reused":true,"spared":true,"pod":"ci-0","node":"node-a","queued":"1999-12-31T23:58:21Z","started":"1999-12-31T23:58:30Z","ended":"1999-12-31T23:59:00Z","created":"1999-12-31T23:58:22Z","released":"1999-12-31T23:58:23Z","bound":"1999-12-31T23:58:24Z","result":"failure","cause":"OutOfMemory","detail":"container
      job","state":"ended"}],"omitted":3,"hidden":["23acaa7db77b6228"]}'
  metadata:
    labels:
      actions.summerwind.dev/installation: f6b0b827
      actions.summerwind.dev/state: queue
    name: paddock-queue-3b4d7b650dac
    namespace: team
- data:
    queue.v1.json: '{"pool":{"kind":"None","name":"f6b0b827"},"jobs":[{"id":3,"repo":"mona/app","queued":"1999-12-31T23:59:51Z","state":"queued","labels":["linux","GPU"],"enterprise":"big","personal":true,"reason":"it
      has the highest priority"}]}'
  metadata:
    labels:
      actions.summerwind.dev/installation: f6b0b827
      actions.summerwind.dev/state: queue
    name: paddock-queue-e847e85d86aa
    namespace: paddock
