# Written by commit 46b13f2, format version 1. Never regenerate or edit it.
- pod:
    name: ci
    namespace: team
  record: paddock-pool-ce80a90eb937
- pod:
    name: ci-0
    namespace: team
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: StatefulSet
      name: ci
      uid: u
  record: paddock-pool-c7a52b8fc5b9
- pod:
    name: other-0
    namespace: team
    ownerReferences:
    - apiVersion: apps/v1
      controller: true
      kind: StatefulSet
      name: other
      uid: u
  record: paddock-pool-312c266a0044
- pod:
    name: ci
    namespace: team
    ownerReferences:
    - apiVersion: actions.summerwind.dev/v1alpha1
      controller: true
      kind: Runner
      name: ci
      uid: u
  record: paddock-pool-2ca415ef5101
- pod:
    labels:
      actions.summerwind.dev/replica-set: ci
    name: ci-0
    namespace: team
    ownerReferences:
    - apiVersion: actions.summerwind.dev/v1alpha1
      controller: true
      kind: Runner
      name: ci-0
      uid: u
  record: paddock-pool-518cddd57d15
- pod:
    name: ci-x7k2p
    namespace: team
    ownerReferences:
    - apiVersion: batch/v1
      controller: true
      kind: Job
      name: ci
      uid: u
  record: paddock-pool-15c2204ff37c
