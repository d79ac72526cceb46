# Serves AutoscalingRunnerSets, the kind that the chart gha-runner-scale-set installs.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - resources.yaml
patches:
  - target: {kind: Deployment, name: paddock}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --scale-sets=true}
      - {op: add, path: /metadata/labels/app.kubernetes.io~1part-of, value: gha-rs-controller}
      - {op: add, path: /metadata/labels/actions.github.com~1controller-service-account-name, value: paddock}
      - {op: add, path: /metadata/labels/actions.github.com~1controller-service-account-namespace, value: paddock-system}
  - target: {kind: (Mutating|Validating)WebhookConfiguration, name: paddock}
    patch: |
      - {op: add, path: /metadata/annotations/actions.summerwind.dev~1scale-sets, value: "true"}
  - target: {kind: ValidatingWebhookConfiguration, name: paddock}
    patch: |
      - op: add
        path: /webhooks/1/rules/-
        value: {apiGroups: [actions.github.com], apiVersions: [v1alpha1], operations: [CREATE, UPDATE], resources: [autoscalingrunnersets]}
      - {op: copy, from: /webhooks/1/rules/2, path: /webhooks/2/rules/-}
