GO ?= go
GOLANGCI_LINT ?= golangci-lint
ROLLCALL := bin/rollcall
VERSION := $(shell git describe --tags --always --dirty 2>/dev/null)

# Property tests are seeded. Use another SEED to search further.
SEED ?= 1
RUN ?= Kind
# make lint vets everything, and go test would go through all dependencies for that again.
TEST = RAPID_SEED=$(SEED) RAPID_NOFAILFILE=true $(GO) test -count=1 -vet=off -timeout=30m
# The compiler spends much of its time collecting garbage.
COMPILE_FAST = GOGC=400 GOMEMLIMIT=2GiB
# A test's child processes are copies of its executable, and with halt_on_error a race in one of them fails the test too.
# Without debug information, the dependencies compile sooner.
RACE = $(COMPILE_FAST) GORACE='halt_on_error=1 atexit_sleep_ms=0' $(TEST) -race -gcflags=all=-dwarf=false

# quote turns a variable into one argument, whatever characters it holds. flag does so if it is set.
quote = '$(subst ','\'',$(value $(1)))'
flag = $(if $(value $(2)),--$(1)=$(call quote,$(2)))
BENCH_FLAGS = $(call flag,nodes,NODES) $(call flag,repeat,REPEAT) $(call flag,workload,WORKLOAD) $(call flag,nodes-from,NODES_FROM)
unexport CONTROLLER CLUSTER KUBERNETES FOCUS SKIP SPECS NODE_IMAGE OUT SCENARIOS NODES REPEAT WORKLOAD NODES_FROM OLD NEW BENCH ONLY WITHOUT REPLACE NIGHT DURATION REPLAY SHARD RESUME

.PHONY: help build conformance bench bench-peer compare rehearse explore nightly accept snapshot selftest mutants test test-short test-race test-long test-prometheus test-chromium test-python test-kruise test-source test-kind generate image lint lint-ci cross clean

help: ## Show this list
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## Build bin/rollcall
	@$(GO) build -ldflags '-X github.com/rollcall/rollcall/internal/sys/about.version=$(VERSION)' -o $(ROLLCALL) ./tools/rollcall

conformance: build ## Judge a controller [CONTROLLER= CLUSTER= KUBERNETES= FOCUS= SKIP= SPECS= NODE_IMAGE= OUT= ARGS=]
	@$(ROLLCALL) conformance $(call flag,controller,CONTROLLER) $(call flag,cluster,CLUSTER) $(call flag,kubernetes,KUBERNETES) \
		$(call flag,focus,FOCUS) $(call flag,skip,SKIP) $(call flag,specs,SPECS) $(call flag,node-image,NODE_IMAGE) $(call flag,out,OUT) $(ARGS)

bench: build ## Measure a controller [SCENARIOS= NODES= REPEAT= WORKLOAD= NODES_FROM= CONTROLLER= CLUSTER= KUBERNETES= OUT= ARGS=]
	@$(ROLLCALL) bench $(call flag,controller,CONTROLLER) $(call flag,cluster,CLUSTER) $(call flag,kubernetes,KUBERNETES) $(BENCH_FLAGS) \
		$(call flag,node-image,NODE_IMAGE) $(call flag,out,OUT) $(ARGS) $(foreach scenario,$(value SCENARIOS),$(call quote,scenario))

# NODES ?= would do nothing, since unexport has defined it.
bench-peer: build ## Measure the fleet against kwok, which is built first [NODES= REPEAT= OUT=]
	@$(ROLLCALL) bench peer $(if $(value NODES),,--nodes=5000) $(BENCH_FLAGS) $(call flag,out,OUT) $(ARGS)

compare: build ## Say what changed between two subjects or runs: OLD= NEW= [FOCUS= SKIP= SPECS= BENCH= NODES= REPEAT= WORKLOAD= NODES_FROM= OUT= ARGS=]
	@$(ROLLCALL) compare $(call flag,focus,FOCUS) $(call flag,skip,SKIP) $(call flag,specs,SPECS) $(call flag,bench,BENCH) $(BENCH_FLAGS) $(call flag,cluster,CLUSTER) \
		$(call flag,kubernetes,KUBERNETES) $(call flag,node-image,NODE_IMAGE) $(call flag,out,OUT) $(ARGS) -- $(call quote,OLD) $(call quote,NEW)

rehearse: build ## Show what a change does to your daemons: WORKLOAD= [NODES_FROM= NODES= CONTROLLER= OUT= ARGS=]
	@$(ROLLCALL) rehearse $(call flag,workload,WORKLOAD) $(call flag,nodes-from,NODES_FROM) $(call flag,nodes,NODES) \
		$(call flag,controller,CONTROLLER) $(call flag,out,OUT) $(ARGS)

explore: build ## Look for bugs with generated scenarios [CONTROLLER= DURATION= REPLAY= OUT= ARGS=]
	@$(ROLLCALL) explore $(call flag,controller,CONTROLLER) $(call flag,duration,DURATION) $(call flag,replay,REPLAY) $(call flag,out,OUT) $(ARGS)

nightly: build ## Run .ci/nightly.yaml, and compare with results/published [ONLY= WITHOUT= REPLACE= FOCUS= NODE_IMAGE= OUT= ARGS=]
	@$(ROLLCALL) nightly $(call flag,only,ONLY) $(call flag,without,WITHOUT) $(call flag,replace,REPLACE) $(call flag,focus,FOCUS) \
		$(or $(call flag,node-image,NODE_IMAGE),$(call flag,node-image,ROLLCALL_NODE_IMAGE)) $(call flag,out,OUT) $(ARGS)

accept: build ## Make the newest nightly run's results the baselines in results/published [NIGHT= ONLY=]
	@$(ROLLCALL) accept $(call flag,only,ONLY) $(if $(value NIGHT),-- $(call quote,NIGHT))

# The slowest package comes first, so that the others run while its tests wait.
test: ## Run the project's tests, which need only Go and the Kubernetes binaries
	$(TEST) -parallel=4 ./tools/rollcall ./...

# Linking takes far longer than these tests do, so their executables are kept in bin/tests, and linked again only after a change.
# Each needs a name of its own there, which leaves out the two commands that are named like the packages they call.
test-short: ## Run the tests that need no cluster and no download, in seconds
	$(TEST) -short -ldflags=-s -o bin/tests/ $$($(GO) list ./... | grep -vE '/tools/(nodeimage|shardimage)$$')

test-race: ## Run rollcall's concurrent code under the race detector, which needs a C compiler
	$(RACE) ./internal/sys/proc/... ./internal/sys/logfile ./internal/sys/secret ./internal/sim/fleet ./internal/subject/tap ./internal/testenv ./suites/internal/coordinator
	$(RACE) -run='^TestConformance$$' ./suites -controller=reference -focus='^(faults/(killed|leader|api|create)|resync/node|rollout/max|surge/replaces)'

test-long: ## Run the tests of whole runs together with those that take too long for every change, and pauses under the race detector
	$(TEST) -tags=long -parallel=4 ./tools/rollcall ./suites
	$(RACE) -tags=long -run=Pause ./tools/rollcall

selftest: build ## Show that the specs catch planted defects [FOCUS= OUT= ARGS=]
	@$(ROLLCALL) selftest $(call flag,focus,FOCUS) $(call flag,out,OUT) $(ARGS)

mutants: build ## Show which one-line mistakes in Kubernetes' own controller the specs catch [SHARD= RESUME= ONLY= OUT= ARGS=]
	@$(ROLLCALL) mutants $(call flag,shard,SHARD) $(call flag,resume,RESUME) $(call flag,only,ONLY) $(call flag,out,OUT) $(ARGS)

test-prometheus: ## Run the tests that need Prometheus and its Pushgateway on PATH
	$(TEST) -tags=prometheus -run=Prometheus ./tools/rollcall

test-chromium: ## Test the HTML page in Chromium, and with axe-core, which needs npm [CHROMIUM=]
	npm install --silent --no-save --ignore-scripts --prefix bin axe-core@4.10.3
	AXE="$$PWD/bin/node_modules/axe-core/axe.min.js"; export AXE; $(TEST) -tags=chromium -run=Chromium ./internal/output/page

test-python: ## Judge the example controller in Python, which needs python3
	$(TEST) -tags=python -run=Python ./suites

test-kruise: ## Build OpenKruise, and check that it fails only its known deviations
	$(TEST) -tags=kruise -run=Kruise ./suites

test-source: ## Build Kubernetes with patches, --cover and --race, which needs a C compiler and at first half an hour
	$(TEST) -timeout=90m -tags=source -run=Source ./tools/rollcall

test-kind: ## Run the tests that need kind, and so Docker or podman [NODE_IMAGE= RUN=]
	$(if $(NODE_IMAGE),ROLLCALL_NODE_IMAGE='$(NODE_IMAGE)') $(TEST) -timeout=90m -tags=kind -parallel=1 -run='$(RUN)' -v ./tools/rollcall

image: build ## Write the image for sharded runs to bin/shard-image.tar [RELEASES=]
	$(GO) run ./tools/shardimage --out bin/shard-image.tar $(RELEASES)

generate: ## Write the catalogue, the schemas and the generated tables of the docs
	$(GO) test ./tools/internal/selftest ./tools/internal/nightly ./internal/cluster/existing ./internal/subject/profile ./suites/internal/scenario -run=IsCurrent -update

# golangci-lint's cache is keyed by content, but holds paths. Shared with another checkout, it reports that one's files.
lint: ## Lint and vet all code
	@command -v $(GOLANGCI_LINT) >/dev/null || { echo 'golangci-lint 2.12 is needed: see https://golangci-lint.run/docs/welcome/install/' >&2; exit 1; }
	$(COMPILE_FAST) GOWORK="$$PWD/.ci/go.work" $(GO) vet -tags=kind,kruise,prometheus,chromium,source,python,long ./... ./docs/examples/...
	GOLANGCI_LINT_CACHE="$$PWD/bin/lint-cache" GOWORK="$$PWD/.ci/go.work" $(GOLANGCI_LINT) run ./... ./docs/examples/...
	$(GO) mod tidy -diff
	$(GO) -C docs/examples mod tidy -diff

lint-ci: ## Check the workflows, the scripts and the release configuration, with actionlint, shellcheck and goreleaser
	actionlint
	shellcheck --external-sources .ci/run .ci/nightly .ci/kind .ci/offline .ci/tools .github/actions/conformance/run.sh docs/examples/git-bisect.sh
	goreleaser check

cross: ## Check that everything compiles for linux/arm64 and darwin/arm64
	GOOS=linux GOARCH=arm64 $(GO) build ./...
	GOOS=darwin GOARCH=arm64 $(GO) build ./...

snapshot: ## Build the release archives in bin/dist, with goreleaser, and publish nothing
	goreleaser release --snapshot --clean

clean: ## Remove bin/ and the runs under results/runs
	rm -rf bin results/runs
