# Written by commit 46b13f2, format version 1. Never regenerate or edit it.
- cluster: cluster
  mark: f6b0b827
  optIn: enabled
- cluster: 0b5c2f0e-6f3a-4d53-9c1e-7a2d8e4b6c10
  mark: 0122a0df
  optIn: enabled
- cluster: 0b5c2f0e-6f3a-4d53-9c1e-7a2d8e4b6c10
  mark: bbe0e7d7
  optIn: Team-B
