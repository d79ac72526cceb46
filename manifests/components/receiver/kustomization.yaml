# The workflow_job receiver. It refuses every delivery until the Secret github-webhook-server has the key github_webhook_secret_token.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - resources.yaml
patches:
  - target: {kind: Deployment, name: paddock}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--webhook-addr=:8000"}
      - {op: add, path: /spec/template/spec/containers/0/ports/-, value: {name: receiver, containerPort: 8000}}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --github-webhook-secret=github-webhook-server}
  - target: {kind: (Mutating|Validating)WebhookConfiguration, name: paddock}
    patch: |
      - {op: add, path: /metadata/annotations/actions.summerwind.dev~1receiver, value: "true"}
      - {op: add, path: /metadata/annotations/actions.summerwind.dev~1receiver-secret, value: github-webhook-server}
