apiVersion: v2
name: paddock
description: Self-hosted GitHub Actions runners on Kubernetes
type: application
# A release sets both versions from its tag.
version: 0.0.0-dev
appVersion: dev
kubeVersion: ">=1.30.0-0"
home: https://github.com/paddock/paddock
annotations:
  artifacthub.io/license: Apache-2.0
