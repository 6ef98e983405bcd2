# Linters that find faults. Matters of taste are left to gofmt and review.
version: "2"

run:
  allow-parallel-runners: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - asasalint
    - bidichk
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - gocheckcompilerdirectives
    - gocritic
    - makezero
    - nilerr
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - rowserrcheck
    - testifylint
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        - (*database/sql.Tx).Rollback # deferred, and a no-op after Commit
        - (net/http.ResponseWriter).Write # fails only when the client has gone
    gocritic:
      disabled-checks: [ifElseChain, singleCaseSwitch, exitAfterDefer, mapKey]
    govet:
      enable: [nilness, unusedwrite]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-keys-type
        - name: error-naming
        - name: exported # what is exported is kept for good, so it is documented
          arguments: [disableStutteringCheck]
        - name: package-comments
        - name: receiver-naming
        - name: unexported-return
        - name: waitgroup-by-value
    staticcheck:
      # ST1005 takes a proper name at the start of an error for a fault.
      checks: [all, -QF*, -ST1000, -ST1003, -ST1005]
    testifylint:
      disable: [float-compare, require-error, encoded-compare] # signed bytes are compared exactly
  exclusions:
    presets: [std-error-handling]
    paths: [node_modules]
    rules:
      - path: _test\.go
        linters: [bodyclose]

formatters:
  enable: [gofmt]
  exclusions:
    paths: [node_modules]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
