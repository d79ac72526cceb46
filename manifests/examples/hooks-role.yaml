# What the container hooks need. Bind it to the service account that kubernetes-mode runners name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: container-hooks
rules:
  - {apiGroups: [""], resources: [pods, secrets], verbs: [get, list, create, delete]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get, list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, create, delete]}
