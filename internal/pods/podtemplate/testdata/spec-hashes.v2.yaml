# Written by commit e51a01d, format version 2. Never regenerate or edit it.
- name: JIT, Docker sidecar, stock defaults
  defaults: &stock {"runnerImage":"summerwind/actions-runner:latest","dockerImage":"docker:dind","dockerGID":"1001","githubURL":"https://github.com/","officialImage":"ghcr.io/actions/actions-runner:2.336.0"}
  config: "organization: acme, registration: JIT"
  hashes: {"Runner":"6dedc3fa94","RunnerDeployment":"ci-e735c2e 287e2db8b1","RunnerReplicaSet":"55af35e6b9","RunnerSet":"65a6679071","StatefulSet":"653f18f8c8"}
- name: JIT, no Docker, stock defaults
  defaults: *stock
  config: "organization: acme, registration: JIT, dockerEnabled: false"
  hashes: {"Runner":"bda3646c6d","RunnerDeployment":"ci-30965ff 6c3133c293","RunnerReplicaSet":"aae9b9863d","RunnerSet":"f6d1665be2","StatefulSet":"025d92b490"}
- name: JIT, kubernetes mode, stock defaults
  defaults: *stock
  config: "organization: acme, registration: JIT, containerMode: kubernetes"
  hashes: {"Runner":"730948349a","RunnerDeployment":"ci-d8a693a 0fed1ca5f3","RunnerReplicaSet":"11f9a48e5d","RunnerSet":"db03cdcbdf","StatefulSet":"025d92b490"}
- name: JIT, Docker in the runner, an image of its own, stock defaults
  defaults: *stock
  config: "organization: acme, registration: JIT, image: example.com/tools:7, dockerdWithinRunnerContainer: true"
  hashes: {"Runner":"de22bb364e","RunnerDeployment":"ci-c27c34b 91232ed59b","RunnerReplicaSet":"8dd26f04d5","RunnerSet":"7309f887dc","StatefulSet":"025d92b490"}
- name: ScaleSet, Docker sidecar, stock defaults
  defaults: *stock
  config: "organization: acme, registration: ScaleSet"
  hashes: {"Runner":"0a096d51cc","RunnerDeployment":"ci-1394757 a61997fe1a","RunnerReplicaSet":"d5b3d228cf","RunnerSet":"b00028f233","StatefulSet":"653f18f8c8"}
- name: ScaleSet, no Docker, stock defaults
  defaults: *stock
  config: "organization: acme, registration: ScaleSet, dockerEnabled: false"
  hashes: {"Runner":"8f0b089c93","RunnerDeployment":"ci-4cbbbab 51dd460904","RunnerReplicaSet":"8d513f54ee","RunnerSet":"84b1dd53e2","StatefulSet":"025d92b490"}
- name: ScaleSet, kubernetes mode, stock defaults
  defaults: *stock
  config: "organization: acme, registration: ScaleSet, containerMode: kubernetes"
  hashes: {"Runner":"b8e0ea639a","RunnerDeployment":"ci-477b629 f445783185","RunnerReplicaSet":"b1637ec527","RunnerSet":"ba695cbf7d","StatefulSet":"025d92b490"}
- name: ScaleSet, Docker in the runner, an image of its own, stock defaults
  defaults: *stock
  config: "organization: acme, registration: ScaleSet, image: example.com/tools:7, dockerdWithinRunnerContainer: true"
  hashes: {"Runner":"e32ab80067","RunnerDeployment":"ci-a78ea09 803106ef65","RunnerReplicaSet":"bc7fe136fc","RunnerSet":"23f2c25573","StatefulSet":"025d92b490"}
- name: a named scale set with a Docker container of its own, stock defaults
  defaults: *stock
  config: "enterprise: big, registration: ScaleSet, scaleSetName: Linux, group: web, labels: [a, b], githubAPICredentialsFrom: {secretRef: {name: own}}"
  pod: "containers: [{name: docker, image: docker:27-dind}]"
  hashes: {"Runner":"595972a37e","RunnerDeployment":"ci-082a910 136cfc2988","RunnerReplicaSet":"07fd2d5563","RunnerSet":"4961313e92","StatefulSet":"fdaa41f04a"}
- name: Token, no Docker, stock defaults
  defaults: *stock
  config: "organization: acme, registration: Token, dockerEnabled: false"
  hashes: {"Runner":"a880887d15","RunnerDeployment":"ci-03176dc 96c6db2c51","RunnerReplicaSet":"0f282b5d26","RunnerSet":"30e5215f1b","StatefulSet":"025d92b490"}
- name: Token, kubernetes mode with the official image's Node runtimes, stock defaults
  defaults: *stock
  config: "organization: acme, containerMode: kubernetes, workVolumeClaimTemplate: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
  hashes: {"Runner":"f49eb6b10d","RunnerDeployment":"ci-cfa42b5 7d315dadc4","RunnerReplicaSet":"2c10cffb5b","RunnerSet":"11f0040559","StatefulSet":"025d92b490"}
- name: JIT, Docker sidecar, custom defaults
  defaults: &custom {"runnerImage":"mirror.example/summerwind/actions-runner:v2.330.0-ubuntu-24.04","dockerImage":"mirror.example/docker:28-dind","dockerGID":"121","dockerRegistryMirror":"https://mirror.example","imagePullSecrets":["mirror"],"commonLabels":["shared"],"githubURL":"https://ghes.example/","officialImage":"mirror.example/actions/actions-runner:2.335.0","pod":{"nodeSelector":{"pool":"ci"},"tolerations":[{"key":"ci","operator":"Exists"}],"resources":{"limits":{"memory":"4Gi"},"requests":{"cpu":"1"}},"priorityClassName":"ci","labels":{"cost":"ci"},"annotations":{"mesh":"off"},"proxy":{"http":"http://proxy.example","https":"http://proxy.example","noProxy":".svc"},"caBundle":"PEM"}}
  config: "organization: acme, registration: JIT"
  hashes: {"Runner":"4d83bd89e9","RunnerDeployment":"ci-e735c2e 3631d30a6d","RunnerReplicaSet":"95b9462610","RunnerSet":"72202212dc","StatefulSet":"7b1c0cd516"}
- name: JIT, no Docker, custom defaults
  defaults: *custom
  config: "organization: acme, registration: JIT, dockerEnabled: false"
  hashes: {"Runner":"83afc44b86","RunnerDeployment":"ci-30965ff 3b45a38eda","RunnerReplicaSet":"a0948fcf06","RunnerSet":"7a7e15ea42","StatefulSet":"685177f0c4"}
- name: JIT, kubernetes mode, custom defaults
  defaults: *custom
  config: "organization: acme, registration: JIT, containerMode: kubernetes"
  hashes: {"Runner":"c2569a6056","RunnerDeployment":"ci-d8a693a c69e1df3bb","RunnerReplicaSet":"0b5d6b5a12","RunnerSet":"302a84d321","StatefulSet":"685177f0c4"}
- name: JIT, Docker in the runner, an image of its own, custom defaults
  defaults: *custom
  config: "organization: acme, registration: JIT, image: example.com/tools:7, dockerdWithinRunnerContainer: true"
  hashes: {"Runner":"76997c26b7","RunnerDeployment":"ci-c27c34b 5d56711fc4","RunnerReplicaSet":"7cd8f1b78e","RunnerSet":"c197a8b36c","StatefulSet":"b1914eb540"}
- name: ScaleSet, Docker sidecar, custom defaults
  defaults: *custom
  config: "organization: acme, registration: ScaleSet"
  hashes: {"Runner":"2760a34618","RunnerDeployment":"ci-1394757 6051cbd609","RunnerReplicaSet":"f05b535d2e","RunnerSet":"a444775740","StatefulSet":"7b1c0cd516"}
- name: ScaleSet, no Docker, custom defaults
  defaults: *custom
  config: "organization: acme, registration: ScaleSet, dockerEnabled: false"
  hashes: {"Runner":"4624bcaa34","RunnerDeployment":"ci-4cbbbab 946713f4b5","RunnerReplicaSet":"c2c7f630e5","RunnerSet":"5568ab5c89","StatefulSet":"685177f0c4"}
- name: ScaleSet, kubernetes mode, custom defaults
  defaults: *custom
  config: "organization: acme, registration: ScaleSet, containerMode: kubernetes"
  hashes: {"Runner":"488e6ac122","RunnerDeployment":"ci-477b629 2cb08c0e64","RunnerReplicaSet":"7cb74f2749","RunnerSet":"9f72c50294","StatefulSet":"685177f0c4"}
- name: ScaleSet, Docker in the runner, an image of its own, custom defaults
  defaults: *custom
  config: "organization: acme, registration: ScaleSet, image: example.com/tools:7, dockerdWithinRunnerContainer: true"
  hashes: {"Runner":"a8c37b6a5c","RunnerDeployment":"ci-a78ea09 7359758319","RunnerReplicaSet":"d82f4b0645","RunnerSet":"4a34d1f924","StatefulSet":"b1914eb540"}
- name: a named scale set with a Docker container of its own, custom defaults
  defaults: *custom
  config: "enterprise: big, registration: ScaleSet, scaleSetName: Linux, group: web, labels: [a, b], githubAPICredentialsFrom: {secretRef: {name: own}}"
  pod: "containers: [{name: docker, image: docker:27-dind}]"
  hashes: {"Runner":"775aed69f8","RunnerDeployment":"ci-082a910 e75f4b232d","RunnerReplicaSet":"52b33cbfb5","RunnerSet":"bc858522df","StatefulSet":"646e2388b2"}
- name: Token, no Docker, custom defaults
  defaults: *custom
  config: "organization: acme, registration: Token, dockerEnabled: false"
  hashes: {"Runner":"88eda8473f","RunnerDeployment":"ci-03176dc bb93c0cd61","RunnerReplicaSet":"815b0dd4a6","RunnerSet":"8cbaf02352","StatefulSet":"685177f0c4"}
- name: Token, kubernetes mode with the official image's Node runtimes, custom defaults
  defaults: *custom
  config: "organization: acme, containerMode: kubernetes, workVolumeClaimTemplate: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
  hashes: {"Runner":"d10f2d14e9","RunnerDeployment":"ci-cfa42b5 f9548d8e01","RunnerReplicaSet":"420cb14046","RunnerSet":"1b06f0dd89","StatefulSet":"1aec8d5406"}
