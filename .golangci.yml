version: "2"
run:
  # The same for both modules, since other tags would mean another cache.
  build-tags: [browser, chaos, metricsserver, realnode, schedulers, upgrade]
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
    # The areas in the order of docs/architecture.md. Each imports only itself and those before it.
    depguard:
      rules:
        api:
          files: ["${config-path}/api/**", "!$test"]
          list-mode: lax
          deny: &paddock [{pkg: github.com/paddock/paddock, desc: "imports point one way; see docs/architecture.md"}]
          allow:
            - github.com/paddock/paddock/api/v1alpha1
        base:
          files: ["${config-path}/internal/base/**", "!$test"]
          list-mode: lax
          deny: *paddock
          allow:
            - github.com/paddock/paddock/api
            - github.com/paddock/paddock/internal/base
        certs:
          files: ["${config-path}/certs/**", "!$test"]
          list-mode: lax
          deny: *paddock
          allow:
            - github.com/paddock/paddock/internal/base
        cache:
          files: ["${config-path}/internal/cache/**", "!$test"]
          list-mode: lax
          deny: *paddock
          allow:
            - github.com/paddock/paddock/internal/base
            - github.com/paddock/paddock/internal/cache
        model:
          files: ["${config-path}/internal/model/**", "!$test"]
          list-mode: lax
          deny: *paddock
          allow:
            - github.com/paddock/paddock/api
            - github.com/paddock/paddock/internal/base
            - github.com/paddock/paddock/internal/model
        pods:
          files: ["${config-path}/internal/pods/**", "!$test"]
          list-mode: lax
          deny: *paddock
          allow:
            - github.com/paddock/paddock/api
            - github.com/paddock/paddock/internal/base
            - github.com/paddock/paddock/internal/model
            - github.com/paddock/paddock/internal/pods
        github:
          files: ["${config-path}/internal/github/**", "!$test"]
          list-mode: lax
          deny: *paddock
          allow:
            - github.com/paddock/paddock/api
            - github.com/paddock/paddock/internal/base
            - github.com/paddock/paddock/internal/model
            - github.com/paddock/paddock/internal/pods
            - github.com/paddock/paddock/internal/github
        jobs:
          files: ["${config-path}/internal/jobs/**", "!$test"]
          list-mode: lax
          deny: *paddock
          allow:
            - github.com/paddock/paddock/api
            - github.com/paddock/paddock/internal/base
            - github.com/paddock/paddock/internal/model
            - github.com/paddock/paddock/internal/pods
            - github.com/paddock/paddock/internal/github
            - github.com/paddock/paddock/internal/jobs
        report:
          files: ["${config-path}/internal/report/**", "!$test"]
          list-mode: lax
          deny: *paddock
          allow:
            - github.com/paddock/paddock/api
            - github.com/paddock/paddock/internal/base
            - github.com/paddock/paddock/internal/model
            - github.com/paddock/paddock/internal/pods
            - github.com/paddock/paddock/internal/github
            - github.com/paddock/paddock/internal/jobs
            - github.com/paddock/paddock/internal/report
            - github.com/paddock/paddock/certs
        web:
          files: ["${config-path}/internal/web/**", "!$test"]
          list-mode: lax
          deny: *paddock
          allow:
            - github.com/paddock/paddock/internal/base
            - github.com/paddock/paddock/internal/model
            - github.com/paddock/paddock/internal/jobs
            - github.com/paddock/paddock/internal/report
        reconcile:
          files: ["${config-path}/reconcile/**", "!$test"]
          list-mode: lax
          deny: *paddock
          allow:
            - github.com/paddock/paddock/api
            - github.com/paddock/paddock/internal/base
            - github.com/paddock/paddock/internal/model
            - github.com/paddock/paddock/internal/pods
            - github.com/paddock/paddock/internal/github
            - github.com/paddock/paddock/internal/jobs
            - github.com/paddock/paddock/internal/report
            - github.com/paddock/paddock/reconcile
        webhook:
          files: ["${config-path}/webhook/**", "!$test"]
          list-mode: lax
          deny: *paddock
          allow:
            - github.com/paddock/paddock/api
            - github.com/paddock/paddock/internal/base
            - github.com/paddock/paddock/internal/model
            - github.com/paddock/paddock/internal/pods
            - github.com/paddock/paddock/internal/github
            - github.com/paddock/paddock/internal/jobs
            - github.com/paddock/paddock/internal/report
            - github.com/paddock/paddock/internal/cache/redirect
            - github.com/paddock/paddock/webhook
        operator:
          files: ["${config-path}/internal/operator/**", "!$test"]
          deny:
            - {pkg: github.com/paddock/paddock/internal/cli, desc: "the commands start the operator"}
        size:
          files: ["!${config-path}/e2e/**", "!$test"]
          deny:
            - {pkg: html/template, desc: &templates "it makes the linker keep every method, which adds 16 MB"}
            - {pkg: text/template, desc: *templates}
        pool:
          files: ["${config-path}/reconcile/pool/**", "!$test"]
          deny:
            - {pkg: github.com/paddock/paddock/reconcile/owners, desc: "the owners call the pass"}
            - {pkg: github.com/paddock/paddock/reconcile/demand, desc: "the pass hears of demand through an interface"}
        # No client, lock or metric. Of model, podlog and runnerpod it uses only values and pure functions.
        pure:
          files: ["${config-path}/reconcile/pool/decide/**", "!$test"]
          list-mode: strict
          allow:
            - cmp
            - fmt
            - maps
            - regexp
            - slices
            - strconv
            - strings
            - time
            - k8s.io/api/core/v1
            - k8s.io/apimachinery/pkg/types
            - github.com/paddock/paddock/api/v1alpha1
            - github.com/paddock/paddock/internal/base/pause
            - github.com/paddock/paddock/internal/base/plural
            - github.com/paddock/paddock/internal/base/redact
            - github.com/paddock/paddock/internal/model
            - github.com/paddock/paddock/internal/pods/podlog
            - github.com/paddock/paddock/internal/pods/runnerpod
            - github.com/paddock/paddock/reconcile/pool/decide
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
        path-except: internal/model/placement/|internal/github/scaleset/life|reconcile/(pool/decide/|demand/tracker/busy\.go|demand/autoscaler/(count|schedule|source)\.go)
      # The dashboard's pages read as HTML only without a prefix on each element.
      - {linters: [revive, staticcheck], path: internal/web/, text: dot imports}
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
