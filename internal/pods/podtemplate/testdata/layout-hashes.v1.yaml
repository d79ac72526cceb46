# Written by commit 46b13f2, format version 1. Never regenerate or edit it.
- hash: ddebbf583c
  spec: 'repository: acme/app'
- hash: ddebbf583c
  spec: 'repository: acme/app, replicas: 7, labels: [a], minReadySeconds: 3'
- hash: 6961d1bdbf
  spec: 'repository: acme/app, serviceName: runners'
- hash: ddebbf583c
  spec: 'repository: acme/app, ordinals: {start: 0}'
- hash: dd01736e94
  spec: 'repository: acme/app, ordinals: {start: 5}'
- hash: ddebbf583c
  spec: 'repository: acme/app, volumeClaimTemplates: []'
- hash: 91e90ee8e9
  spec: 'repository: acme/app, volumeClaimTemplates: [{metadata: {name: cache}, spec:
    {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]'
- hash: d3cc05d866
  spec: 'repository: acme/app, volumeClaimTemplates: [{metadata: {name: cache}, spec:
    {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}, {metadata:
    {name: var-lib-docker}, spec: {accessModes: [ReadWriteOnce], resources: {requests:
    {storage: 1Gi}}, storageClassName: fast}}]'
- hash: 26842164ed
  spec: 'repository: acme/app, volumeClaimTemplates: [{metadata: {name: cache}, spec:
    {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, storageClassName:
    '''', selector: {}}}]'
- hash: 91e90ee8e9
  spec: 'repository: acme/app, volumeClaimTemplates: [{metadata: {name: cache}, spec:
    {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}}]'
- hash: ddebbf583c
  spec: 'repository: acme/app, containerMode: kubernetes, workVolumeClaimTemplate:
    {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}'
- hash: 61bf6b9d1e
  spec: 'repository: acme/app, serviceName: runners, ordinals: {start: 1}, volumeClaimTemplates:
    [{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: all, labels: {a:
    b}, annotations: {c: d}}, spec: {accessModes: [ReadWriteOncePod], selector: {matchLabels:
    {e: f}, matchExpressions: [{key: g, operator: In, values: [h]}]}, resources: {requests:
    {storage: 1.5Gi}, limits: {storage: 10G}}, volumeName: pv, storageClassName: fast,
    volumeMode: Block, dataSource: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot,
    name: seed}, dataSourceRef: {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot,
    name: seed, namespace: other}, volumeAttributesClassName: gold}}]'
