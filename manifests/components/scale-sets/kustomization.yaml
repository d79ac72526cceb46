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
      - {op: copy, from: /webhooks/8, path: /webhooks/-}
      - {op: replace, path: /webhooks/9/name, value: busy-arc-scale-set-pod.actions.summerwind.dev}
      - {op: replace, path: /webhooks/9/objectSelector/matchExpressions/0/key, value: actions-ephemeral-runner}
      # And that for evictions, once more for the service accounts of releases.
      - {op: copy, from: /webhooks/6, path: /webhooks/-}
      - {op: replace, path: /webhooks/10/name, value: busy-account.actions.summerwind.dev}
      - {op: replace, path: /webhooks/10/clientConfig/service/path, value: /guard-account}
      - {op: replace, path: /webhooks/10/rules/0, value: {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [serviceaccounts]}}
      - op: replace
        path: /webhooks/10/matchConditions/0
        value:
          name: is-held-for-runners
          expression: >-
            !has(oldObject.metadata.deletionTimestamp) &&
            'actions.github.com/cleanup-protection' in oldObject.metadata.?finalizers.orValue([]) &&
            !(request.userInfo.username == 'system:serviceaccount:kube-system:namespace-controller' ||
            request.userInfo.username == 'system:kube-controller-manager' && request.?name.orValue('') == '')
