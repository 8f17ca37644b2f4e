# The command line's archives and its krew manifest. make release runs this, and sets the variables.
version: 2
project_name: sluice
dist: bin/goreleaser

# A snapshot needs no git tag and publishes nothing.
snapshot:
  version_template: "{{ .Env.VERSION }}"

builds:
  - main: ./cmd/sluice
    targets: [linux_amd64, linux_arm64, darwin_amd64, darwin_arm64, windows_amd64]
    env: [CGO_ENABLED=0]
    flags: [-trimpath, -buildvcs=false]
    ldflags: [-s -w]
    # This is RELEASE_TIME in seconds. GoReleaser ignores an mtime under builds_info.
    mod_timestamp: "946684800"

archives:
  - name_template: "sluice_{{ .Version }}_{{ .Os }}_{{ .Arch }}"
    formats: [tar.gz]
    format_overrides:
      - {goos: windows, formats: [zip]}
    builds_info: {owner: root, group: root, mode: 0755}
    files:
      - src: LICENSE
        info: {owner: root, group: root, mode: 0644, mtime: "{{ .Env.RELEASE_TIME }}"}

krews:
  - short_description: See and manage the rate limits on API writes
    description: |
      Sluice limits the rate of writes to the Kubernetes API. This plugin shows who is
      being throttled and why, recommends limits, and stops or lets through one writer.
    url_template: "{{ with .Env.DOWNLOAD_URL }}{{ . }}/{{ end }}{{ .ArtifactName }}"
    # GoReleaser writes the manifest only if it has the name of an index. It uploads nothing.
    repository: {name: krew-index}
    skip_upload: true

# make release writes the checksums, because they cover the image and the charts too.
checksum:
  disable: true
