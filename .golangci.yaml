version: "2"
run:
  timeout: 30m
  build-tags: [node]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - ginkgolinter
    - gochecknoinits
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    # These rules hold the map of packages in docs/contributing.md.
    depguard:
      rules:
        limiter:
          files: ["**/limiter/*.go", "**/limiter/valkey/*.go", "!$test"]
          allow: [$gostd, sluice.dev/sluice/limiter, github.com/valkey-io/valkey-go]
        deciding:
          files: ["**/internal/{policy,exemption,pacing,storageguard,admission,history,registration}/**", "!$test"]
          deny:
            - {pkg: sigs.k8s.io/controller-runtime, desc: this package does no I/O}
        without-the-server:
          files: ["**/internal/{policy,exemption,pacing,storageguard,admission,history,cli}/**", "!$test"]
          deny:
            - {pkg: sluice.dev/sluice/internal/health, desc: only the server may use its parts}
            - {pkg: sluice.dev/sluice/internal/stats, desc: only the server may use its parts}
            - {pkg: sluice.dev/sluice/internal/apiservers, desc: only the server may use its parts}
            - {pkg: sluice.dev/sluice/internal/counts, desc: only the server may use its parts}
            - {pkg: sluice.dev/sluice/internal/certs, desc: only the server may use its parts}
            - {pkg: sluice.dev/sluice/internal/informers, desc: only the server may use its parts}
            - {pkg: sluice.dev/sluice/internal/telemetry, desc: only the server may use its parts}
            - {pkg: sluice.dev/sluice/internal/server, desc: only the server may use its parts}
            - {pkg: sluice.dev/sluice/controllers, desc: only the server may use its parts}
            - {pkg: sluice.dev/sluice/webhook, desc: only the server may use its parts}
        parts:
          files: ["**/internal/{health,stats,apiservers,counts,certs,informers,telemetry,registration}/**"]
          deny:
            - {pkg: sluice.dev/sluice/internal/server, desc: a part stands below these}
            - {pkg: sluice.dev/sluice/controllers, desc: a part stands below these}
            - {pkg: sluice.dev/sluice/webhook, desc: a part stands below these}
        command-line:
          files: [$all, "!**/internal/cli/**", "!**/cmd/**", "!**/test/**"]
          deny:
            - {pkg: sluice.dev/sluice/internal/cli, desc: only the commands may use their parts}
        test-support:
          files: [$all, "!$test", "!**/internal/testkit/**", "!**/test/**", "!**/hack/**"]
          deny:
            - {pkg: sluice.dev/sluice/internal/testkit, desc: it is for specs}
    errcheck:
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    revive:
      enable-default-rules: true
      rules:
        - name: dot-imports
          arguments:
            - allowed-packages: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega, sluice.dev/sluice/test/internal/harness]
    staticcheck:
      dot-import-whitelist: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega, sluice.dev/sluice/test/internal/harness]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [sluice.dev/sluice]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
