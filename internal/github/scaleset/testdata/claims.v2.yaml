# Written by commit e51a01d, format version 2. Never regenerate or edit it.
- data:
    claim.v1.json: '{"host":"https://github.com/","scope":"acme","group":"default","name":"ci","groupID":1,"writtenName":"CI","owner":{"kind":"RunnerSet","namespace":"team","name":"ci"}}'
  metadata:
    labels:
      actions.summerwind.dev/installation: f6b0b827
      actions.summerwind.dev/owner: 94480a4f2fa12526
      actions.summerwind.dev/state: scale-set
    name: paddock-set-43e760c06353d6c6
    namespace: paddock
- data:
    claim.v1.json: '{"host":"https://github.com/","scope":"enterprises/big","group":"web","name":"ci","groupID":4,"writtenName":"ci","owner":{"kind":"RunnerDeployment","namespace":"team","name":"ci"},"shared":"second","id":7,"session":"0b5f1c7e-52f4-4f0e-9d53-7a1e2c3b4d5e"}'
  metadata:
    labels:
      actions.summerwind.dev/installation: f6b0b827
      actions.summerwind.dev/owner: 7eab534564cdaa5f
      actions.summerwind.dev/state: scale-set
    name: paddock-set-94702a936fcc6400
    namespace: paddock
- data:
    claim.v1.json: '{"host":"https://github.example.com/","scope":"acme/app","group":"default","name":"arc","groupID":1,"writtenName":"arc","owner":{"kind":"AutoscalingRunnerSet","namespace":"team","name":"arc"},"secret":"own","route":{"url":"https://github.example.com","via":"arc"},"id":8,"tentative":true}'
  metadata:
    labels:
      actions.summerwind.dev/installation: f6b0b827
      actions.summerwind.dev/owner: c0d9ff5d16b537e0
      actions.summerwind.dev/state: scale-set
    name: paddock-set-c3eb832c792e7ec8
    namespace: paddock
