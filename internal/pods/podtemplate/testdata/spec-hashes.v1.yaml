# Written by commit 46b13f2, format version 1. Never regenerate or edit it.
- name: Docker sidecar, Summerwind image, stock defaults
  defaults: &stock {"runnerImage":"summerwind/actions-runner:latest","dockerImage":"docker:dind","dockerGID":"1001","githubURL":"https://github.com/"}
  config: "organization: acme"
  hashes: {"Runner":"88b9f98d5e","RunnerDeployment":"ci-e77c006 c6033a7366","RunnerReplicaSet":"d536331c4a","RunnerSet":"2de124bc5d","StatefulSet":"653f18f8c8"}
- name: Docker in the runner, Summerwind image, stock defaults
  defaults: *stock
  config: "organization: acme, dockerdWithinRunnerContainer: true"
  hashes: {"Runner":"f4dbb9b3d1","RunnerDeployment":"ci-a8deee9 201fe1bf10","RunnerReplicaSet":"9e053a293f","RunnerSet":"174ec04005","StatefulSet":"025d92b490"}
- name: no Docker, Summerwind image, stock defaults
  defaults: *stock
  config: "organization: acme, dockerEnabled: false"
  hashes: {"Runner":"487aee6d1e","RunnerDeployment":"ci-5e33213 a81c99b1ee","RunnerReplicaSet":"46afe45516","RunnerSet":"95c960d93f","StatefulSet":"025d92b490"}
- name: kubernetes mode, Summerwind image, stock defaults
  defaults: *stock
  config: "organization: acme, containerMode: kubernetes, workVolumeClaimTemplate: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
  hashes: {"Runner":"f49eb6b10d","RunnerDeployment":"ci-cfa42b5 7d315dadc4","RunnerReplicaSet":"2c10cffb5b","RunnerSet":"11f0040559","StatefulSet":"025d92b490"}
- name: kubernetes mode with a job pod template, Summerwind image, stock defaults
  defaults: *stock
  config: "organization: acme, containerMode: kubernetes, workVolumeClaimTemplate: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}, serviceAccountName: hooks, jobPodTemplate: {resources: {requests: {cpu: 1}}, tolerations: [{key: ci}], serviceAccountName: jobs}"
  hashes: {"Runner":"a1180f9218","RunnerDeployment":"ci-cebe4a1 686807a3ff","RunnerReplicaSet":"a2c81101e6","RunnerSet":"eddfd4f6b2","StatefulSet":"025d92b490"}
- name: Docker sidecar, official image, stock defaults
  defaults: *stock
  config: "organization: acme, image: ghcr.io/actions/actions-runner:2.336.0"
  hashes: {"Runner":"daa38b7738","RunnerDeployment":"ci-0d82d6d 403fe0fd7b","RunnerReplicaSet":"b54739fd06","RunnerSet":"5acc847e75","StatefulSet":"653f18f8c8"}
- name: Docker in the runner, official image, stock defaults
  defaults: *stock
  config: "organization: acme, image: ghcr.io/actions/actions-runner:2.336.0, dockerdWithinRunnerContainer: true"
  hashes: {"Runner":"6b97a978e7","RunnerDeployment":"ci-b334b0f 70614bc9f7","RunnerReplicaSet":"c71f298bd3","RunnerSet":"1a5bde337a","StatefulSet":"025d92b490"}
- name: no Docker, official image, stock defaults
  defaults: *stock
  config: "organization: acme, image: ghcr.io/actions/actions-runner:2.336.0, dockerEnabled: false"
  hashes: {"Runner":"a987568634","RunnerDeployment":"ci-0dd78ee a8b87b4982","RunnerReplicaSet":"859c2c4bef","RunnerSet":"b0a1aa00e0","StatefulSet":"025d92b490"}
- name: kubernetes mode, official image, stock defaults
  defaults: *stock
  config: "organization: acme, image: ghcr.io/actions/actions-runner:2.336.0, containerMode: kubernetes, workVolumeClaimTemplate: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
  hashes: {"Runner":"3c3c56f2dc","RunnerDeployment":"ci-0f1d17f d796e10fae","RunnerReplicaSet":"94e170cf6f","RunnerSet":"f03d8d04c9","StatefulSet":"025d92b490"}
- name: kubernetes mode with a job pod template, official image, stock defaults
  defaults: *stock
  config: "organization: acme, image: ghcr.io/actions/actions-runner:2.336.0, containerMode: kubernetes, workVolumeClaimTemplate: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}, serviceAccountName: hooks, jobPodTemplate: {resources: {requests: {cpu: 1}}, tolerations: [{key: ci}], serviceAccountName: jobs}"
  hashes: {"Runner":"213c9d1e24","RunnerDeployment":"ci-015ce0f f7590b579b","RunnerReplicaSet":"4bfa57c1e8","RunnerSet":"17bf1cd1e2","StatefulSet":"025d92b490"}
- name: Docker sidecar, derived official image, stock defaults
  defaults: *stock
  config: "organization: acme, image: example.com/tools:7, imageFlavor: Official"
  hashes: {"Runner":"b791e5798c","RunnerDeployment":"ci-1ab6c3a 61aef9eb4d","RunnerReplicaSet":"2199e7e14e","RunnerSet":"514b4ce9a3","StatefulSet":"653f18f8c8"}
- name: Docker in the runner, derived official image, stock defaults
  defaults: *stock
  config: "organization: acme, image: example.com/tools:7, imageFlavor: Official, dockerdWithinRunnerContainer: true"
  hashes: {"Runner":"3017a1fe75","RunnerDeployment":"ci-bf0b034 66294fbb3a","RunnerReplicaSet":"e94d839ea6","RunnerSet":"9d936259be","StatefulSet":"025d92b490"}
- name: no Docker, derived official image, stock defaults
  defaults: *stock
  config: "organization: acme, image: example.com/tools:7, imageFlavor: Official, dockerEnabled: false"
  hashes: {"Runner":"248cbdd6c6","RunnerDeployment":"ci-3a883ed 6d664ecd00","RunnerReplicaSet":"522b32552e","RunnerSet":"7e6b66827f","StatefulSet":"025d92b490"}
- name: kubernetes mode, derived official image, stock defaults
  defaults: *stock
  config: "organization: acme, image: example.com/tools:7, imageFlavor: Official, containerMode: kubernetes, workVolumeClaimTemplate: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
  hashes: {"Runner":"30e267c0d2","RunnerDeployment":"ci-1826365 c86162529c","RunnerReplicaSet":"d315fdb20b","RunnerSet":"48ba60ce1c","StatefulSet":"025d92b490"}
- name: kubernetes mode with a job pod template, derived official image, stock defaults
  defaults: *stock
  config: "organization: acme, image: example.com/tools:7, imageFlavor: Official, containerMode: kubernetes, workVolumeClaimTemplate: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}, serviceAccountName: hooks, jobPodTemplate: {resources: {requests: {cpu: 1}}, tolerations: [{key: ci}], serviceAccountName: jobs}"
  hashes: {"Runner":"8e7bd8ca4c","RunnerDeployment":"ci-b0a58ce c3b849b59a","RunnerReplicaSet":"a7e372e3bf","RunnerSet":"23e7919289","StatefulSet":"025d92b490"}
- name: Docker sidecar, Summerwind image, custom defaults
  defaults: &custom {"runnerImage":"mirror.example/summerwind/actions-runner:v2.330.0-ubuntu-24.04","dockerImage":"mirror.example/docker:28-dind","dockerGID":"121","dockerRegistryMirror":"https://mirror.example","imagePullSecrets":["mirror"],"commonLabels":["shared"],"githubURL":"https://ghes.example/","statusUpdateHook":true}
  config: "organization: acme"
  hashes: {"Runner":"8d4519fc32","RunnerDeployment":"ci-e77c006 2abfbb92f4","RunnerReplicaSet":"5bcc229a48","RunnerSet":"df2ce33592","StatefulSet":"09d1e47ddd"}
- name: Docker in the runner, Summerwind image, custom defaults
  defaults: *custom
  config: "organization: acme, dockerdWithinRunnerContainer: true"
  hashes: {"Runner":"b617afef6b","RunnerDeployment":"ci-a8deee9 075d04049c","RunnerReplicaSet":"7adaccfcbb","RunnerSet":"db42e8d69b","StatefulSet":"6086ff7f2c"}
- name: no Docker, Summerwind image, custom defaults
  defaults: *custom
  config: "organization: acme, dockerEnabled: false"
  hashes: {"Runner":"b6dce2dd21","RunnerDeployment":"ci-5e33213 7927ebd732","RunnerReplicaSet":"968bda94e0","RunnerSet":"bc35ddcb64","StatefulSet":"54077b086c"}
- name: kubernetes mode, Summerwind image, custom defaults
  defaults: *custom
  config: "organization: acme, containerMode: kubernetes, workVolumeClaimTemplate: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
  hashes: {"Runner":"db7dbc77e1","RunnerDeployment":"ci-cfa42b5 8b87204342","RunnerReplicaSet":"2f03d9526b","RunnerSet":"9ebd876928","StatefulSet":"54077b086c"}
- name: kubernetes mode with a job pod template, Summerwind image, custom defaults
  defaults: *custom
  config: "organization: acme, containerMode: kubernetes, workVolumeClaimTemplate: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}, serviceAccountName: hooks, jobPodTemplate: {resources: {requests: {cpu: 1}}, tolerations: [{key: ci}], serviceAccountName: jobs}"
  hashes: {"Runner":"151618f458","RunnerDeployment":"ci-cebe4a1 7b46df3dff","RunnerReplicaSet":"55c933a6ea","RunnerSet":"21e220bff3","StatefulSet":"54077b086c"}
- name: Docker sidecar, official image, custom defaults
  defaults: *custom
  config: "organization: acme, image: ghcr.io/actions/actions-runner:2.336.0"
  hashes: {"Runner":"844aa4f9d1","RunnerDeployment":"ci-0d82d6d d623128f86","RunnerReplicaSet":"36fe914555","RunnerSet":"e3afb39f2c","StatefulSet":"09d1e47ddd"}
- name: Docker in the runner, official image, custom defaults
  defaults: *custom
  config: "organization: acme, image: ghcr.io/actions/actions-runner:2.336.0, dockerdWithinRunnerContainer: true"
  hashes: {"Runner":"a5a170f3a7","RunnerDeployment":"ci-b334b0f e1e7253631","RunnerReplicaSet":"c2e1d9dccd","RunnerSet":"8c07fe2358","StatefulSet":"6086ff7f2c"}
- name: no Docker, official image, custom defaults
  defaults: *custom
  config: "organization: acme, image: ghcr.io/actions/actions-runner:2.336.0, dockerEnabled: false"
  hashes: {"Runner":"1a4fbdaea3","RunnerDeployment":"ci-0dd78ee 95f34f2bfd","RunnerReplicaSet":"180076e132","RunnerSet":"e88ab7f507","StatefulSet":"54077b086c"}
- name: kubernetes mode, official image, custom defaults
  defaults: *custom
  config: "organization: acme, image: ghcr.io/actions/actions-runner:2.336.0, containerMode: kubernetes, workVolumeClaimTemplate: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
  hashes: {"Runner":"e32dc9fbb0","RunnerDeployment":"ci-0f1d17f 14e702694b","RunnerReplicaSet":"e9eac0fd8d","RunnerSet":"e7e9b24c92","StatefulSet":"54077b086c"}
- name: kubernetes mode with a job pod template, official image, custom defaults
  defaults: *custom
  config: "organization: acme, image: ghcr.io/actions/actions-runner:2.336.0, containerMode: kubernetes, workVolumeClaimTemplate: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}, serviceAccountName: hooks, jobPodTemplate: {resources: {requests: {cpu: 1}}, tolerations: [{key: ci}], serviceAccountName: jobs}"
  hashes: {"Runner":"6470ccd6a8","RunnerDeployment":"ci-015ce0f 4087b28697","RunnerReplicaSet":"ebf96d5136","RunnerSet":"e869fd8403","StatefulSet":"54077b086c"}
- name: Docker sidecar, derived official image, custom defaults
  defaults: *custom
  config: "organization: acme, image: example.com/tools:7, imageFlavor: Official"
  hashes: {"Runner":"575b889fe3","RunnerDeployment":"ci-1ab6c3a 40634b5c7d","RunnerReplicaSet":"c3d76a9d0e","RunnerSet":"1a587ed5ab","StatefulSet":"09d1e47ddd"}
- name: Docker in the runner, derived official image, custom defaults
  defaults: *custom
  config: "organization: acme, image: example.com/tools:7, imageFlavor: Official, dockerdWithinRunnerContainer: true"
  hashes: {"Runner":"e94ae158f9","RunnerDeployment":"ci-bf0b034 2878c0b814","RunnerReplicaSet":"996f84dc43","RunnerSet":"b2bffa7c5d","StatefulSet":"6086ff7f2c"}
- name: no Docker, derived official image, custom defaults
  defaults: *custom
  config: "organization: acme, image: example.com/tools:7, imageFlavor: Official, dockerEnabled: false"
  hashes: {"Runner":"40d9cac3f0","RunnerDeployment":"ci-3a883ed 54981f0cfd","RunnerReplicaSet":"e20f1ebe7e","RunnerSet":"d72e467d30","StatefulSet":"54077b086c"}
- name: kubernetes mode, derived official image, custom defaults
  defaults: *custom
  config: "organization: acme, image: example.com/tools:7, imageFlavor: Official, containerMode: kubernetes, workVolumeClaimTemplate: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
  hashes: {"Runner":"cf1b593704","RunnerDeployment":"ci-1826365 1f4ffe35dd","RunnerReplicaSet":"8175a49aef","RunnerSet":"adece28f23","StatefulSet":"54077b086c"}
- name: kubernetes mode with a job pod template, derived official image, custom defaults
  defaults: *custom
  config: "organization: acme, image: example.com/tools:7, imageFlavor: Official, containerMode: kubernetes, workVolumeClaimTemplate: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}, serviceAccountName: hooks, jobPodTemplate: {resources: {requests: {cpu: 1}}, tolerations: [{key: ci}], serviceAccountName: jobs}"
  hashes: {"Runner":"8d7ef9d441","RunnerDeployment":"ci-b0a58ce 34333a1796","RunnerReplicaSet":"85cb06abcd","RunnerSet":"286a903b3a","StatefulSet":"54077b086c"}
- name: every plain field
  defaults: *stock
  config: "enterprise: big, labels: [a, b], group: g, ephemeral: false, workDir: /w, dockerMTU: 1400, dockerRegistryMirror: '', dockerVarRunVolumeSizeLimit: 2M, volumeSizeLimit: 1Gi, volumeStorageMedium: Memory, githubAPICredentialsFrom: {secretRef: {name: own}}"
  hashes: {"Runner":"d5e538243d","RunnerDeployment":"ci-04d097a 1c91e48abc","RunnerReplicaSet":"d2b3d508a7","RunnerSet":"5139452e3a","StatefulSet":"fdaa41f04a"}
- name: Windows
  defaults: *stock
  config: "repository: acme/app, image: example.com/windows:2022"
  pod: "nodeSelector: {kubernetes.io/os: windows}"
  hashes: {"Runner":"b083a09f05","RunnerDeployment":"ci-2074440 41ed7d3bc3","RunnerReplicaSet":"d3edef7d24","RunnerSet":"b1ee023915","StatefulSet":"653f18f8c8"}
- name: a pod that is not root
  defaults: *stock
  config: "repository: acme/app"
  pod: "securityContext: {runAsNonRoot: true, runAsUser: 1001, fsGroup: 1001}"
  hashes: {"Runner":"27a51ac36c","RunnerDeployment":"ci-8833804 b7efbf5a34","RunnerReplicaSet":"0aceaa5e0d","RunnerSet":"ad5ebf5d42","StatefulSet":"653f18f8c8"}
- name: root and a read-only file system
  defaults: *stock
  config: "repository: acme/app, imageFlavor: Official"
  pod: "containers: [{name: runner, securityContext: {runAsUser: 0, readOnlyRootFilesystem: true}}]"
  hashes: {"Runner":"ff05cb6171","RunnerDeployment":"ci-a3c5ecb e64cbdce7b","RunnerReplicaSet":"09e4be1c9e","RunnerSet":"4c3352c105","StatefulSet":"653f18f8c8"}
- name: a command of the official image
  defaults: *stock
  config: "repository: acme/app"
  pod: "containers: [{name: runner, image: example.com/tools:7, command: [/home/runner/run.sh]}]"
  hashes: {"Runner":"1724be004b","RunnerDeployment":"ci-4124ae0 402682f4e9","RunnerReplicaSet":"57c5f3aa24","RunnerSet":"96e130fe2e","StatefulSet":"653f18f8c8"}
- name: a work volume of its own
  defaults: *stock
  config: "repository: acme/app"
  pod: "containers: [{name: runner, volumeMounts: [{name: fast, mountPath: /runner/_work}]}], volumes: [{name: fast, emptyDir: {medium: Memory}}]"
  hashes: {"Runner":"736055dc9b","RunnerDeployment":"ci-c738820 f2519a5281","RunnerReplicaSet":"b206e3c682","RunnerSet":"25b0155949","StatefulSet":"653f18f8c8"}
- name: placeholders
  defaults: *stock
  config: "repository: acme/app"
  pod: "containers: [{name: logs, image: a, volumeMounts: [{name: work, mountPath: /w}, {name: runner, mountPath: /r}, {name: var-run, mountPath: /v}, {name: dind-externals, mountPath: /e}]}]"
  hashes: {"Runner":"a6b7596904","RunnerDeployment":"ci-0e85e4b 0731cf89b8","RunnerReplicaSet":"1e430a8fb9","RunnerSet":"816e57fbfa","StatefulSet":"653f18f8c8"}
- name: a Docker container of its own
  defaults: *stock
  config: "repository: acme/app"
  pod: "containers: [{name: docker, image: docker:27-dind, args: [--debug]}]"
  hashes: {"Runner":"9a231c1caf","RunnerDeployment":"ci-88c7d4a 2b5b9d711e","RunnerReplicaSet":"05a2f55aa4","RunnerSet":"5ae1db828b","StatefulSet":"653f18f8c8"}
- name: kubernetes mode on chosen nodes
  defaults: *stock
  config: "repository: acme/app, containerMode: kubernetes, workVolumeClaimTemplate: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
  pod: "nodeSelector: {pool: ci}, tolerations: [{key: ci, operator: Exists}]"
  hashes: {"Runner":"87d3220f91","RunnerDeployment":"ci-906a5cb 0047b055b3","RunnerReplicaSet":"778847db35","RunnerSet":"ca3dd27210","StatefulSet":"025d92b490"}
