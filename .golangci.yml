version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - misspell
    - unconvert
  settings:
    misspell:
      ignore-rules:
        - mosquitto # a program
  exclusions:
    presets:
      - std-error-handling
formatters:
  enable:
    - gofmt
