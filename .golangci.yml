version: "2"
run:
  build-tags: [realnode]
linters:
  enable:
    - bodyclose
    - containedctx
    - copyloopvar
    - errorlint
    - exhaustive
    - gocognit
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/paddock/paddock]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
