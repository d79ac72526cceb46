# Written by commit e51a01d, format version 2. Never regenerate or edit it.
- name: a plain runner, stock defaults
  defaults: &stock {"runnerImage":"summerwind/actions-runner:latest","dockerImage":"docker:dind","dockerGID":"1001","githubURL":"https://github.com/","officialImage":"ghcr.io/actions/actions-runner:2.336.0"}
  spec: "githubConfigUrl: 'https://github.com/acme', githubConfigSecret: github, template: {spec: {restartPolicy: Never, serviceAccountName: ci-gha-rs-no-permission, containers: [{name: runner, image: 'ghcr.io/actions/actions-runner:latest', command: [/home/runner/run.sh]}]}}"
  hash: "f64d3ecca7"
  pod: ci-runner-0
  config: '{"organization":"acme","registration":"ScaleSet","scaleSetName":"ci","dockerEnabled":false,"githubAPICredentialsFrom":{"secretRef":{"name":"github"}},"route":{"url":"https://github.com"}}'
- name: no image, stock defaults
  defaults: *stock
  spec: "githubConfigUrl: 'https://github.com/acme', githubConfigSecret: github, template: {spec: {containers: [{name: runner}]}}"
  hash: "16232e1623"
  pod: ci-runner-0
  config: '{"organization":"acme","registration":"ScaleSet","scaleSetName":"ci","dockerEnabled":false,"githubAPICredentialsFrom":{"secretRef":{"name":"github"}},"route":{"url":"https://github.com"}}'
- name: Docker, stock defaults
  defaults: *stock
  spec: "githubConfigUrl: 'https://github.com/acme', githubConfigSecret: github, template: {spec: {initContainers: [{name: dind, image: 'docker:dind', restartPolicy: Always, args: [dockerd], securityContext: {privileged: true}, volumeMounts: [{name: dind-sock, mountPath: /var/run}]}], containers: [{name: runner, image: 'ghcr.io/actions/actions-runner:latest', command: [/home/runner/run.sh], env: [{name: DOCKER_HOST, value: 'unix:///var/run/docker.sock'}], volumeMounts: [{name: dind-sock, mountPath: /var/run}]}], volumes: [{name: dind-sock, emptyDir: {}}]}}"
  hash: "0aa658f799"
  pod: ci-runner-0
  config: '{"organization":"acme","registration":"ScaleSet","scaleSetName":"ci","dockerEnabled":false,"githubAPICredentialsFrom":{"secretRef":{"name":"github"}},"route":{"url":"https://github.com"}}'
- name: kubernetes mode, stock defaults
  defaults: *stock
  spec: "githubConfigUrl: 'https://github.com/acme', githubConfigSecret: github, template: {spec: {serviceAccountName: ci-gha-rs-kube-mode, containers: [{name: runner, image: 'ghcr.io/actions/actions-runner:latest', command: [/home/runner/run.sh], env: [{name: ACTIONS_RUNNER_CONTAINER_HOOKS, value: /home/runner/k8s/index.js}, {name: ACTIONS_RUNNER_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}], volumeMounts: [{name: work, mountPath: /home/runner/_work}]}], volumes: [{name: work, emptyDir: {}}]}}"
  hash: "72629ee5e7"
  pod: ci-runner-0
  config: '{"organization":"acme","registration":"ScaleSet","scaleSetName":"ci","dockerEnabled":false,"containerMode":"kubernetes","githubAPICredentialsFrom":{"secretRef":{"name":"github"}},"route":{"url":"https://github.com"}}'
- name: every other field, stock defaults
  defaults: *stock
  spec: "githubConfigUrl: 'https://GHES.example/enterprises/big', githubConfigSecret: own, runnerGroup: web, runnerScaleSetName: Linux, runnerScaleSetLabels: [a, b], minRunners: 1, maxRunners: 9, proxy: {http: {url: 'http://proxy.example'}, https: {url: 'http://proxy.example', credentialSecretRef: proxy}, noProxy: [.svc]}, githubServerTLS: {certificateFrom: {configMapKeyRef: {name: ca, key: ca.crt}}}, ephemeralRunnerSetMetadata: {labels: {a: '1'}}, ephemeralRunnerMetadata: {annotations: {b: '2'}}, ephemeralRunnerConfigSecretMetadata: {labels: {c: '3'}}, template: {metadata: {labels: {d: '4'}, annotations: {e: '5'}}, spec: {nodeName: node-a, containers: [{name: runner, image: 'ghcr.io/actions/actions-runner:latest', command: [/home/runner/run.sh], workingDir: /w}]}}"
  hash: "d108433807"
  pod: ci-runner-0
  config: '{"enterprise":"big","labels":["a","b"],"group":"web","registration":"ScaleSet","scaleSetName":"Linux","workDir":"/w","dockerEnabled":false,"githubAPICredentialsFrom":{"secretRef":{"name":"own"}},"route":{"url":"https://ghes.example","via":"ci"}}'
- name: a plain runner, custom defaults
  defaults: &custom {"runnerImage":"mirror.example/summerwind/actions-runner:v2.330.0-ubuntu-24.04","dockerImage":"mirror.example/docker:28-dind","dockerGID":"121","dockerRegistryMirror":"https://mirror.example","imagePullSecrets":["mirror"],"commonLabels":["shared"],"githubURL":"https://ghes.example/","officialImage":"mirror.example/actions/actions-runner:2.335.0","pod":{"nodeSelector":{"pool":"ci"},"tolerations":[{"key":"ci","operator":"Exists"}],"resources":{"limits":{"memory":"4Gi"},"requests":{"cpu":"1"}},"priorityClassName":"ci","labels":{"cost":"ci"},"annotations":{"mesh":"off"},"proxy":{"http":"http://proxy.example","https":"http://proxy.example","noProxy":".svc"},"caBundle":"PEM"}}
  spec: "githubConfigUrl: 'https://github.com/acme', githubConfigSecret: github, template: {spec: {restartPolicy: Never, serviceAccountName: ci-gha-rs-no-permission, containers: [{name: runner, image: 'ghcr.io/actions/actions-runner:latest', command: [/home/runner/run.sh]}]}}"
  hash: "6336652144"
  pod: ci-runner-0
  config: '{"organization":"acme","registration":"ScaleSet","scaleSetName":"ci","dockerEnabled":false,"githubAPICredentialsFrom":{"secretRef":{"name":"github"}},"route":{"url":"https://github.com"}}'
- name: no image, custom defaults
  defaults: *custom
  spec: "githubConfigUrl: 'https://github.com/acme', githubConfigSecret: github, template: {spec: {containers: [{name: runner}]}}"
  hash: "dfe35790be"
  pod: ci-runner-0
  config: '{"organization":"acme","registration":"ScaleSet","scaleSetName":"ci","dockerEnabled":false,"githubAPICredentialsFrom":{"secretRef":{"name":"github"}},"route":{"url":"https://github.com"}}'
- name: Docker, custom defaults
  defaults: *custom
  spec: "githubConfigUrl: 'https://github.com/acme', githubConfigSecret: github, template: {spec: {initContainers: [{name: dind, image: 'docker:dind', restartPolicy: Always, args: [dockerd], securityContext: {privileged: true}, volumeMounts: [{name: dind-sock, mountPath: /var/run}]}], containers: [{name: runner, image: 'ghcr.io/actions/actions-runner:latest', command: [/home/runner/run.sh], env: [{name: DOCKER_HOST, value: 'unix:///var/run/docker.sock'}], volumeMounts: [{name: dind-sock, mountPath: /var/run}]}], volumes: [{name: dind-sock, emptyDir: {}}]}}"
  hash: "193cc21947"
  pod: ci-runner-0
  config: '{"organization":"acme","registration":"ScaleSet","scaleSetName":"ci","dockerEnabled":false,"githubAPICredentialsFrom":{"secretRef":{"name":"github"}},"route":{"url":"https://github.com"}}'
- name: kubernetes mode, custom defaults
  defaults: *custom
  spec: "githubConfigUrl: 'https://github.com/acme', githubConfigSecret: github, template: {spec: {serviceAccountName: ci-gha-rs-kube-mode, containers: [{name: runner, image: 'ghcr.io/actions/actions-runner:latest', command: [/home/runner/run.sh], env: [{name: ACTIONS_RUNNER_CONTAINER_HOOKS, value: /home/runner/k8s/index.js}, {name: ACTIONS_RUNNER_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}], volumeMounts: [{name: work, mountPath: /home/runner/_work}]}], volumes: [{name: work, emptyDir: {}}]}}"
  hash: "9061fe5462"
  pod: ci-runner-0
  config: '{"organization":"acme","registration":"ScaleSet","scaleSetName":"ci","dockerEnabled":false,"containerMode":"kubernetes","githubAPICredentialsFrom":{"secretRef":{"name":"github"}},"route":{"url":"https://github.com"}}'
- name: every other field, custom defaults
  defaults: *custom
  spec: "githubConfigUrl: 'https://GHES.example/enterprises/big', githubConfigSecret: own, runnerGroup: web, runnerScaleSetName: Linux, runnerScaleSetLabels: [a, b], minRunners: 1, maxRunners: 9, proxy: {http: {url: 'http://proxy.example'}, https: {url: 'http://proxy.example', credentialSecretRef: proxy}, noProxy: [.svc]}, githubServerTLS: {certificateFrom: {configMapKeyRef: {name: ca, key: ca.crt}}}, ephemeralRunnerSetMetadata: {labels: {a: '1'}}, ephemeralRunnerMetadata: {annotations: {b: '2'}}, ephemeralRunnerConfigSecretMetadata: {labels: {c: '3'}}, template: {metadata: {labels: {d: '4'}, annotations: {e: '5'}}, spec: {nodeName: node-a, containers: [{name: runner, image: 'ghcr.io/actions/actions-runner:latest', command: [/home/runner/run.sh], workingDir: /w}]}}"
  hash: "71c4694148"
  pod: ci-runner-0
  config: '{"enterprise":"big","labels":["a","b"],"group":"web","registration":"ScaleSet","scaleSetName":"Linux","workDir":"/w","dockerEnabled":false,"githubAPICredentialsFrom":{"secretRef":{"name":"own"}},"route":{"url":"https://ghes.example","via":"ci"}}'
