# goreleaser release --clean builds the archives for the current tag into dist/. Add --snapshot without a tag.
version: 2
project_name: tokwire

builds:
  - main: ./cmd/tokwire
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version={{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    format_overrides:
      - goos: windows
        formats: [zip]
    files:
      - README.md
      - docs
      - deploy/helm
      - deploy/kustomize
      - deploy/systemd

checksum:
  name_template: checksums.txt

# Nothing is published.
release:
  disable: true
changelog:
  disable: true
