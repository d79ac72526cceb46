apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds.yaml
  - operator.yaml

# An overlay's namespace must also reach the places where it is part of a longer text. Only vars are
# resolved after an overlay has set it: replacements, which kustomize recommends instead, run too early.
vars:
  - name: PADDOCK_NAMESPACE
    objref: {apiVersion: v1, kind: Service, name: paddock}
    fieldref: {fieldPath: metadata.namespace}
configurations:
  - references.yaml
patches:
  - target: {kind: Certificate, name: paddock-serving}
    patch: |
      - op: replace
        path: /spec/dnsNames
        value: ["paddock.$(PADDOCK_NAMESPACE).svc", "paddock.$(PADDOCK_NAMESPACE).svc.cluster.local"]
  - target: {kind: FlowSchema, name: paddock-lease}
    patch: |
      - {op: replace, path: /spec/rules/0/subjects/0/serviceAccount/namespace, value: "$(PADDOCK_NAMESPACE)"}
  - target: {kind: (Mutating|Validating)WebhookConfiguration, name: paddock}
    patch: |
      - {op: replace, path: /metadata/annotations/cert-manager.io~1inject-ca-from, value: "$(PADDOCK_NAMESPACE)/paddock-serving"}
      - {op: replace, path: /metadata/annotations/actions.summerwind.dev~1serving-secret, value: "$(PADDOCK_NAMESPACE)/paddock-serving-cert"}
  - target: {kind: ValidatingWebhookConfiguration, name: paddock}
    patch: |
      - {op: test, path: /webhooks/6/matchConditions/0/name, value: is-not-the-operator}
      - op: replace
        path: /webhooks/6/matchConditions/0/expression
        value: request.namespace != '$(PADDOCK_NAMESPACE)' || !request.name.matches('^paddock-[a-z0-9]{6,10}-[a-z0-9]{5}$')
