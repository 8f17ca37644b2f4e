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
          files: ["**/internal/decide/**", "**/internal/registration/*.go", "!$test"]
          deny:
            - {pkg: sigs.k8s.io/controller-runtime, desc: this package does no I/O}
        deciding-alone:
          files: ["**/internal/decide/**", "**/internal/cli/**", "!$test"]
          deny:
            - {pkg: sluice.dev/sluice/internal/server, desc: only the server may use its parts}
            - {pkg: sluice.dev/sluice/controllers, desc: only the server may use its parts}
            - {pkg: sluice.dev/sluice/webhook, desc: only the server may use its parts}
        command-line:
          files: ["**/internal/decide/**", "**/internal/server/**", "**/controllers/*.go", "**/webhook/*.go"]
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
            - allowed-packages: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega]
    staticcheck:
      dot-import-whitelist: [github.com/onsi/ginkgo/v2, github.com/onsi/gomega]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [sluice.dev/sluice]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
