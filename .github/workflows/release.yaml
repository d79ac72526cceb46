name: Release
on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]
permissions:
  contents: read
jobs:
  checks:
    uses: ./.github/workflows/checks.yaml
  publish:
    needs: checks
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      VERSION: ${{ github.ref_name }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5.0.0
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6.0.0
        with:
          go-version-file: go.mod
          cache-dependency-path: "**/go.sum"
      - name: Package the chart, the install file and the command
        run: make package downloads VERSION="$VERSION"
      - name: Publish
        run: |
          echo "$GH_TOKEN" | docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
          echo "$GH_TOKEN" | bin/helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
          make push VERSION="$VERSION"
          bin/helm push "dist/paddock-${VERSION#v}.tgz" oci://ghcr.io/paddock/charts
          gh release create "$VERSION" --verify-tag --generate-notes dist/install.yaml "dist/paddock-${VERSION#v}.tgz" \
            dist/paddock_* dist/checksums.txt dist/krew.yaml
