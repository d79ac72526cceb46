# The base has the policy that reserves a namespace's annotations to administrators. This component adds nothing, and
# is there for the kustomizations that name it.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: []
