version: 2
project_name: rollcall
dist: bin/dist

builds:
  - main: ./tools/rollcall
    env: [CGO_ENABLED=0]
    targets: [linux_amd64, linux_arm64, darwin_arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X github.com/rollcall/rollcall/internal/sys/about.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - files: [README.md, docs]

checksum:
  name_template: checksums.txt

changelog:
  use: git

release:
  github:
    owner: rollcall
    name: rollcall
  draft: true
