# Written by commit 46b13f2, format version 1. Never regenerate or edit it.
- data:
    record.v1.json: '{}'
  metadata:
    labels:
      actions.summerwind.dev/installation: f6b0b827
      actions.summerwind.dev/state: pool
    name: paddock-pool-e297664ac670
    namespace: team
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: StatefulSet
      name: empty
      uid: u
- data:
    record.v1.json: '{"backoff":{"hash":"2de124bc5d","failures":5,"retries":2,"since":"2026-03-04T05:06:07.00000089Z","lastFailure":"2026-03-04T05:07:07.00000089Z","reason":"CrashLoop","message":"exited
      with code 3; last words: \"\u003cno\u003e settings\""},"state":{"reason":"CrashLoop","message":"exited
      with code 3; last words: \"\u003cno\u003e settings\""}}'
  metadata:
    labels:
      actions.summerwind.dev/installation: f6b0b827
      actions.summerwind.dev/state: pool
    name: paddock-pool-410970c6ecf8
    namespace: team
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: StatefulSet
      name: failing
      uid: u
- data:
    record.v1.json: '{"backoff":{"hash":"2de124bc5d"},"state":{"reason":"RunnersOnline"},"runners":{"a":"parked","b":"backing-off","c":"starting","d":"idle","e":"busy","f":"draining"},"jobs":{"e":"https://github.example.com/acme/app/actions/runs/1/job/2"}}'
  metadata:
    labels:
      actions.summerwind.dev/installation: f6b0b827
      actions.summerwind.dev/state: pool
    name: paddock-pool-a3fd6056f227
    namespace: team
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: StatefulSet
      name: working
      uid: u
