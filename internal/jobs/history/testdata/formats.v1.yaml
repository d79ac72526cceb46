- metadata:
    name: paddock-history-3b4d7b650dac
    namespace: team
    labels: {actions.summerwind.dev/state: history}
  data:
    history.v1.json: |
      {"pool": {"kind": "RunnerSet", "name": "ci"}, "jobs": [{
        "id": 2, "run": 1, "repo": "acme/app", "workflow": "CI", "name": "build", "url": "https://github.com/acme/app/actions/runs/1/job/2",
        "runner": "ci-0-mark-hash", "reused": true, "pod": "ci-0", "node": "node-a",
        "queued": "2030-01-01T00:00:00Z", "started": "2030-01-01T00:00:09Z", "ended": "2030-01-01T00:01:00Z",
        "created": "2030-01-01T00:00:01Z", "released": "2030-01-01T00:00:02Z", "bound": "2030-01-01T00:00:04Z",
        "result": "failure", "cause": "OutOfMemory", "detail": "container runner"}]}
- metadata:
    name: paddock-queue-3b4d7b650dac
    namespace: team
    labels: {actions.summerwind.dev/state: queue, actions.summerwind.dev/installation: mark}
  data:
    queue.v1.json: |
      {"pool": {"kind": "RunnerSet", "name": "ci"}, "omitted": 3, "hidden": ["acme/web"], "jobs": [
        {"id": 2, "state": "queued", "labels": ["gpu"], "enterprise": "big", "personal": true, "reason": "full"}]}
