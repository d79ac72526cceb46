# The workflow_job receiver. It needs the Secret github-webhook-server, with the key github_webhook_secret_token.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - resources.yaml
patches:
  - target: {kind: Deployment, name: paddock}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--webhook-addr=:8000"}
      - {op: add, path: /spec/template/spec/containers/0/ports/-, value: {name: receiver, containerPort: 8000}}
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value:
          name: GITHUB_WEBHOOK_SECRET_TOKEN
          valueFrom:
            secretKeyRef: {name: github-webhook-server, key: github_webhook_secret_token}
  - target: {kind: (Mutating|Validating)WebhookConfiguration, name: paddock}
    patch: |
      - {op: add, path: /metadata/annotations/actions.summerwind.dev~1receiver, value: "true"}
