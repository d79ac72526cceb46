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
      - {op: add, path: /metadata/labels/actions.github.com~1controller-service-account-namespace, value: "$(PADDOCK_NAMESPACE)"}
  - target: {kind: (Mutating|Validating)WebhookConfiguration, name: paddock}
    patch: |
      - {op: add, path: /metadata/annotations/actions.summerwind.dev~1scale-sets, value: "true"}
  - target: {kind: ValidatingWebhookConfiguration, name: paddock}
    patch: |
      - op: add
        path: /webhooks/1/rules/-
        value: {apiGroups: [actions.github.com], apiVersions: [v1alpha1], operations: [CREATE, UPDATE], resources: [autoscalingrunnersets]}
      - {op: copy, from: /webhooks/1/rules/2, path: /webhooks/2/rules/-}
      # The busy guard for ARC's pods, once more for those of its scale sets.
      - {op: copy, from: /webhooks/6, path: /webhooks/-}
      - {op: replace, path: /webhooks/7/name, value: busy-arc-scale-set-pod.actions.summerwind.dev}
      - {op: replace, path: /webhooks/7/objectSelector/matchExpressions/0/key, value: actions-ephemeral-runner}
