# Written by commit 46b13f2, format version 1. Never regenerate or edit it.
- config:
    repository: acme/app
  mark: f6b0b827
  secret: paddock-token-613836ff81ffc4b7
- config:
    labels:
    - a
    repository: Acme/App
  mark: f6b0b827
  secret: paddock-token-613836ff81ffc4b7
- config:
    organization: acme
  mark: f6b0b827
  secret: paddock-token-c3202b3144df8950
- config:
    group: g
    organization: acme
  mark: f6b0b827
  secret: paddock-token-c3202b3144df8950
- config:
    enterprise: big
  mark: f6b0b827
  secret: paddock-token-8412cc7c7ca91d7c
- config:
    githubAPICredentialsFrom:
      secretRef:
        name: github
    repository: acme/app
  mark: f6b0b827
  secret: paddock-token-ca691f697899ae3f
- config:
    githubAPICredentialsFrom:
      secretRef:
        name: other
    organization: acme
  mark: f6b0b827
  secret: paddock-token-b743166655a40405
