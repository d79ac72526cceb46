# Lets a namespace's jobs reach DNS, Paddock's cache and the internet, but no other service, private network or
# cloud's metadata address. Nothing can connect to a job. Apply it in each team's namespace, and adapt these:
#
# - Add your pod and service ranges to "except", if they are not private ones, and a public API server's address.
# - Add a rule for each private address that jobs need: an Enterprise Server, a proxy, a mirror, or a node-local DNS.
# - In kubernetes mode the runner needs the API server. Give the first policy, and not the second, a rule for the
#   addresses and the port of: kubectl -n default get endpointslice kubernetes
#
# It needs a network plugin that enforces policies, and does not bind a job that is root on its node.
# Paddock's tests check only that Kubernetes admits it and that it selects the pods, so try it in your cluster.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: runners
spec:
  podSelector:
    matchLabels:
      actions.summerwind.dev/runner: "true"
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
          podSelector: {matchLabels: {k8s-app: kube-dns}}
      ports: [{protocol: UDP, port: 53}, {protocol: TCP, port: 53}]
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: paddock-system}}
          podSelector: {matchLabels: {app.kubernetes.io/name: paddock-cache}}
      ports: [{protocol: TCP, port: 8443}]
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            # The last two are the clouds' metadata services, and Azure's host agent.
            except: [10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16, 100.64.0.0/10, 169.254.0.0/16, 168.63.129.16/32]
        - ipBlock:
            cidr: ::/0
            except: ["fc00::/7", "fe80::/10"]
---
# The same for the job pods of kubernetes mode.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: job-pods
spec:
  podSelector:
    matchExpressions: [{key: runner-pod, operator: Exists}]
  policyTypes: [Ingress, Egress]
  egress:
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: kube-system}}
          podSelector: {matchLabels: {k8s-app: kube-dns}}
      ports: [{protocol: UDP, port: 53}, {protocol: TCP, port: 53}]
    - to:
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: paddock-system}}
          podSelector: {matchLabels: {app.kubernetes.io/name: paddock-cache}}
      ports: [{protocol: TCP, port: 8443}]
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16, 100.64.0.0/10, 169.254.0.0/16, 168.63.129.16/32]
        - ipBlock:
            cidr: ::/0
            except: ["fc00::/7", "fe80::/10"]
