# Written by commit 46b13f2, format version 1. Never regenerate or edit it.
- config:
    repository: Acme/App
  secret:
    data:
      github-url: aHR0cHM6Ly9naXRodWIuZXhhbXBsZS5jb20v
      token: ZXhhbXBsZQ==
    metadata:
      annotations:
        actions.summerwind.dev/credential-secret: ""
        actions.summerwind.dev/scope: acme/app
      labels:
        actions.summerwind.dev/installation: f6b0b827
      name: paddock-token-613836ff81ffc4b7
      namespace: team
    type: actions.summerwind.dev/registration-token
- config:
    enterprise: big
  secret:
    data:
      github-url: aHR0cHM6Ly9naXRodWIuZXhhbXBsZS5jb20v
      token: ZXhhbXBsZQ==
    metadata:
      annotations:
        actions.summerwind.dev/credential-secret: ""
        actions.summerwind.dev/scope: enterprises/big
      labels:
        actions.summerwind.dev/installation: f6b0b827
      name: paddock-token-8412cc7c7ca91d7c
      namespace: team
    type: actions.summerwind.dev/registration-token
- config:
    githubAPICredentialsFrom:
      secretRef:
        name: github
    organization: acme
  secret:
    data:
      github-url: aHR0cHM6Ly9naXRodWIuZXhhbXBsZS5jb20v
      token: ZXhhbXBsZQ==
    metadata:
      annotations:
        actions.summerwind.dev/credential-secret: github
        actions.summerwind.dev/scope: acme
      labels:
        actions.summerwind.dev/installation: f6b0b827
      name: paddock-token-22cd25ae9a6a39ae
      namespace: team
    type: actions.summerwind.dev/registration-token
