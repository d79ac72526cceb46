name: Cache
description: Saves, restores or uploads a file with GitHub's own clients.
inputs:
  do: {description: "save, restore or upload"}
  path: {description: The file}
  key: {description: "The key, or the artifact's name"}
  restore-key: {description: A prefix to fall back to}
runs: {using: node20, main: main.js}
