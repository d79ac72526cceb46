# The same flags everywhere, so that tests, tools and images share one build cache.
export CGO_ENABLED := 0
export GOFLAGS += -trimpath
# `make lint` runs the whole of go vet. The part that `go test` repeats would analyze every dependency once more.
GOFLAGS += -vet=off

IMAGE ?= ghcr.io/paddock/paddock
VERSION ?= dev
SEED ?= 0
CHAOS_TIME ?= 5m
GUARD ?= true
FUZZ_TIME ?= 30s
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

RUN := go -C e2e run

# Kubernetes releases its servers for Linux alone.
need-linux = $(if $(filter Linux,$(shell uname -s)),,$(error make $@ needs Linux; on this machine, $(1)))

# Nobody runs the result, and without optimization it takes a third less time.
QUICKLY := -gcflags='all=-N -l -dwarf=false'
compile-for = export GOOS=$(1) GOARCH=$(2) && go vet $(QUICKLY) ./... && go build $(QUICKLY) -o /dev/null .

.PHONY: help build demo test test-quick check-simulation test-race chaos chaos-race fuzz e2e-upgrade e2e-cache e2e-node e2e-metrics
.PHONY: e2e-schedulers e2e-dashboard screenshot bench chaos-reruns generate record-release lint verify cross image push package downloads

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "%-15s %s\n", $$1, $$2}' Makefile

build: ## Build bin/paddock
	go build -o bin/paddock .

demo: ## Run Paddock on a local cluster until Ctrl-C; with DEMO_ONCE=1, exit after the jobs
	$(call need-linux,follow docs/getting-started.md with kind)
	@echo "Building. The first run compiles the Kubernetes libraries, which takes some minutes."
	@go -C e2e build -o ../bin/demo ./cmd/demo
	@exec bin/demo

# The linker, the tests, helm and kubectl are short-lived, so memory is better spent than time on collecting garbage.
test: export GOGC := 300
test: ## Run the unit and end-to-end tests; KUBERNETES_VERSION, such as 1.30.3, picks the cluster's
	$(call need-linux,"go test ./..." runs the unit tests)
	go test ./...
	go -C e2e test -count=1 -timeout=30m $$(go -C e2e list ./... | grep -v '/cache$$')

test-quick: ## Run the unit tests and the scenarios that need no cluster
	go test ./...
	go -C e2e test -short ./scenarios

check-simulation: ## Run on a real control plane the scenarios that otherwise run in memory
	go -C e2e test -count=1 -timeout=30m ./scenarios -check-simulation

test-race: ## Run the unit tests with the race detector; needs a C compiler
	@# Package decide shares no state, and the test that is skipped only repeats another. Each would take minutes here.
	CGO_ENABLED=1 go test -race -skip='^TestThePropertyNoticesABrokenRule$$' $$(go list ./... | grep -v '/decide$$')

chaos: ## Run seeded random disruptions: SEED, CHAOS_TIME, GUARD=false
	go -C e2e test -count=1 -v -timeout=0 -tags=chaos -run='^TestChaos$$' ./scenarios -chaos.seed=$(SEED) -chaos.time=$(CHAOS_TIME) -chaos.guard=$(GUARD)

chaos-reruns: ## Lose nodes and leaders under 1,000 jobs in memory, and check the re-runs: SEED
	go -C e2e test -count=1 -v -short -timeout=0 -tags=chaos -run='^TestChaosOfLostNodes$$' ./scenarios -chaos.seed=$(SEED)

chaos-race: ## Run each disruption once on an operator with the race detector; needs a C compiler
	go -C e2e test -count=1 -v -timeout=30m -tags=chaos -run='^TestChaos$$' ./scenarios -chaos.race

fuzz: ## Fuzz the annotation parser, the receiver and the way from the CRDs to the decoder, each for FUZZ_TIME
	go test ./api/v1alpha1 -run='^$$' -fuzz=FuzzParseConfig -fuzztime=$(FUZZ_TIME)
	go test ./internal/jobs/receiver -run='^$$' -fuzz=FuzzReceiver -fuzztime=$(FUZZ_TIME)
	go -C e2e test ./cmd/generate -run='^$$' -fuzz=FuzzSchemasToDecoder -fuzztime=$(FUZZ_TIME) -fuzzminimizetime=2s

e2e-upgrade: ## Upgrade from each release under load; needs their commits in the clone
	go -C e2e test -count=1 -v -timeout=30m -tags=upgrade -run='^TestUpgrade$$' ./scenarios

e2e-cache: ## Test the cache with GitHub's and BuildKit's clients, and a real S3 service; needs micromamba or conda
	go -C e2e test -count=1 -timeout=30m ./cache

e2e-node: ## Test on a real kubelet; needs root, micromamba or conda, and a disposable Debian or Ubuntu machine
	@echo "This needs root and a disposable Linux machine: the kubelet changes kernel settings and cgroups."
	go -C e2e test -count=1 -v -timeout=30m -tags=realnode ./realnode

e2e-metrics: ## Measure a job on that kubelet with the real metrics-server, whose first build takes minutes
	go -C e2e test -count=1 -v -timeout=60m -tags=realnode,metricsserver -run=TestUseIsMeasured ./realnode

e2e-schedulers: ## Test with the real Karpenter and Kueue, whose first build takes minutes
	go -C e2e test -count=1 -v -timeout=60m -tags=schedulers -run='^Test(Karpenter|Kueue)' ./scenarios

e2e-dashboard: ## Test the dashboard in Chromium, which must be on the PATH; SCREENSHOTS names a folder for pictures
	go -C e2e test -count=1 -timeout=30m -tags=browser -run='^TestDashboard' ./scenarios -screenshots=$(abspath $(SCREENSHOTS))

screenshot: ## Take the README's picture of the dashboard from the demo; needs Chromium
	DEMO_SCREENSHOT=$(CURDIR)/docs/dashboard.png $(MAKE) demo DEMO_ONCE=1

bench: ## Measure speed and memory; PARTS names some of the parts
	$(RUN) ./cmd/bench $(PARTS)

generate: ## Write the generated code, manifests and reference pages
	$(RUN) ./cmd/generate

record-release: ## Record the names of each release that is new in e2e/release/releases.txt
	$(RUN) ./cmd/compat -record

verify: ## Check that generated and module files are current, and that no release's names are broken
	$(RUN) ./cmd/generate -check
	$(RUN) ./cmd/compat
	go mod tidy -diff
	go -C e2e mod tidy -diff

lint: ## Run go vet, golangci-lint, helm lint and actionlint
	$(RUN) ./cmd/tools golangci-lint actionlint helm
	go vet ./...
	go -C e2e vet -tags=browser,chaos,metricsserver,realnode,schedulers,upgrade ./...
	bin/golangci-lint run
	cd e2e && ../bin/golangci-lint run
	bin/helm lint --strict --kube-version=1.34.0 manifests/chart
	bin/actionlint

cross: ## Build the command, and vet all of its code and unit tests, for macOS and Windows
	$(call compile-for,darwin,arm64)
	$(call compile-for,windows,amd64)

image: ## Write the image for amd64 and arm64 to dist/: IMAGE, VERSION
	$(RUN) ./cmd/image -repository=$(IMAGE) -version=$(VERSION)

push: ## Push that image to its registry: IMAGE, VERSION
	$(RUN) ./cmd/image -repository=$(IMAGE) -version=$(VERSION) -push

package: ## Write the chart and the install file of a release to dist/: VERSION, such as v1.2.3
	$(RUN) ./cmd/tools helm
	bin/helm package manifests/chart --destination=dist --version=$(VERSION:v%=%) --app-version=$(VERSION)
	sed 's|image: ghcr.io/paddock/paddock:dev$$|image: $(IMAGE):$(VERSION)|' manifests/install.yaml > dist/install.yaml
	grep -q 'image: $(IMAGE):$(VERSION)$$' dist/install.yaml

downloads: ## Write the command's archives, their checksums and a Krew manifest to dist/: VERSION, PLATFORMS
	$(RUN) ./cmd/downloads -version=$(VERSION) $(PLATFORMS)
