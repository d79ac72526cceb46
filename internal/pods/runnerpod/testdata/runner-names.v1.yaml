# Written by commit 46b13f2, format version 1. Never regenerate or edit it.
- mark: f6b0b827
  pod: ci-0
  runner: ci-0-f6b0b827-9a1033d30bc0
  uid: 9d1f6c3a-2b7e-4c58-8a40-5e3f1b9d7c26
- mark: f6b0b827
  pod: ci-ee92ac6-12
  runner: ci-ee92ac6-12-f6b0b827-9a1033d30bc0
  uid: 9d1f6c3a-2b7e-4c58-8a40-5e3f1b9d7c26
- mark: f6b0b827
  pod: with.dots.0
  runner: with-dots-0-f6b0b827-9a1033d30bc0
  uid: 9d1f6c3a-2b7e-4c58-8a40-5e3f1b9d7c26
- mark: f6b0b827
  pod: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
  runner: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa-f6b0b827-9a1033d30bc0
  uid: 9d1f6c3a-2b7e-4c58-8a40-5e3f1b9d7c26
- mark: f6b0b827
  pod: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
  runner: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa-f6b0b827-9a1033d30bc0
  uid: 9d1f6c3a-2b7e-4c58-8a40-5e3f1b9d7c26
- mark: f6b0b827
  pod: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa.-cut-at-a-dash
  runner: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa-f6b0b827-9a1033d30bc0
  uid: 9d1f6c3a-2b7e-4c58-8a40-5e3f1b9d7c26
