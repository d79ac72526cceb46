version: "2"
run:
  # The same for both modules, since other tags would mean another cache.
  build-tags: [realnode, upgrade]
linters:
  enable:
    - bodyclose
    - containedctx
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - forbidigo
    - gocognit
    - lll
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    # Imports point one way: api, the shared packages, reconcile or webhook, the commands.
    depguard:
      rules:
        api:
          files: ["${config-path}/api/**", "!$test"]
          list-mode: lax
          allow: [github.com/paddock/paddock/api/v1alpha1]
          deny:
            - {pkg: github.com/paddock/paddock, desc: the API types import nothing else of Paddock's}
        shared:
          files:
            - "${config-path}/internal/**"
            - "${config-path}/certs/**"
            - "!**/internal/{cli,doctor,inventory,migrate,operator,why}/**"
            - "!$test"
          deny:
            - {pkg: github.com/paddock/paddock/reconcile, desc: "shared packages lie below the reconcilers"}
            - {pkg: github.com/paddock/paddock/webhook, desc: "shared packages lie below the webhooks"}
        reconcile:
          files: ["${config-path}/reconcile/**", "!$test"]
          deny:
            - {pkg: github.com/paddock/paddock/webhook, desc: "move what both need to a shared package"}
        webhook:
          files: ["${config-path}/webhook/**", "!$test"]
          deny:
            - {pkg: github.com/paddock/paddock/reconcile, desc: "move what both need to a shared package"}
        below-the-commands:
          files:
            - "${config-path}/{certs,internal,reconcile,webhook}/**"
            - "!**/internal/{cli,doctor,inventory,migrate,operator,why}/**"
            - "!$test"
          deny:
            - {pkg: github.com/paddock/paddock/internal/cli, desc: "only commands may import a command"}
            - {pkg: github.com/paddock/paddock/internal/doctor, desc: "only commands may import a command"}
            - {pkg: github.com/paddock/paddock/internal/inventory, desc: "only commands may import a command"}
            - {pkg: github.com/paddock/paddock/internal/migrate, desc: "only commands may import a command"}
            - {pkg: github.com/paddock/paddock/internal/operator, desc: "only commands may import a command"}
            - {pkg: github.com/paddock/paddock/internal/why, desc: "only commands may import a command"}
        # No client, lock or metric. Of podlog, policy and runnerpod it uses only values and pure functions.
        pure:
          files: ["**/reconcile/internal/decide/*.go", "**/reconcile/plan/*.go", "!$test"]
          list-mode: strict
          allow:
            - cmp
            - fmt
            - maps
            - slices
            - strings
            - time
            - k8s.io/api/core/v1
            - k8s.io/apimachinery/pkg/types
            - github.com/paddock/paddock/api/v1alpha1
            - github.com/paddock/paddock/internal/pause
            - github.com/paddock/paddock/internal/podlog
            - github.com/paddock/paddock/internal/policy
            - github.com/paddock/paddock/internal/redact
            - github.com/paddock/paddock/internal/runnerpod
            - github.com/paddock/paddock/reconcile/condition
            - github.com/paddock/paddock/reconcile/plan
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo:
      forbid:
        - {pattern: '^time\.(Now|Since|Until|After|AfterFunc|Sleep|Tick|NewTimer|NewTicker)$', msg: take the time as an argument}
    lll:
      line-length: 120
      tab-width: 4
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
    rules:
      - linters: [forbidigo]
        path-except: internal/placement/|reconcile/(internal/decide/|plan/|autoscale/(busy|count|schedule|source)\.go)
      # A row of a test's table reads best on one line. Markers and struct tags cannot be broken.
      - {linters: [lll], path: _test\.go}
      - {linters: [lll], source: '// \+kubebuilder|`json:'}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/paddock/paddock]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
