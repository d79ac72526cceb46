# Written by commit e51a01d, format version 2. Never regenerate or edit it.
- data:
    scope.v1.json: '{"scope":"acme"}'
  metadata:
    labels:
      actions.summerwind.dev/installation: f6b0b827
      actions.summerwind.dev/state: jit-scope
    name: paddock-scope-293d8bff7bc6025a
    namespace: paddock
- data:
    scope.v1.json: '{"scope":"enterprises/big","shared":"second"}'
  metadata:
    labels:
      actions.summerwind.dev/installation: f6b0b827
      actions.summerwind.dev/state: jit-scope
    name: paddock-scope-61803703201b5c76
    namespace: paddock
- data:
    scope.v1.json: '{"scope":"acme/app","namespace":"team","secret":"own"}'
  metadata:
    labels:
      actions.summerwind.dev/installation: f6b0b827
      actions.summerwind.dev/state: jit-scope
    name: paddock-scope-7de1240c0b70e7f0
    namespace: paddock
- data:
    scope.v1.json: '{"scope":"acme","namespace":"team","secret":"own","inSets":true,"route":{"url":"https://github.example.com","via":"ci"}}'
  metadata:
    labels:
      actions.summerwind.dev/installation: f6b0b827
      actions.summerwind.dev/state: jit-scope
    name: paddock-scope-aed117fb2f39bade
    namespace: paddock
- data:
    scope.v1.json: '{"scope":"acme","inSets":true}'
  metadata:
    labels:
      actions.summerwind.dev/installation: f6b0b827
      actions.summerwind.dev/state: jit-scope
    name: paddock-scope-bd83056d95b0bfca
    namespace: paddock
