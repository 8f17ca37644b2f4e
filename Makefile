# Every target installs the tools that it needs into .tools.

override VERSION := $(shell sed -n 's/^const version = "\(.*\)"$$/\1/p' cmd/sluice/version.go)

$(if $(word 2,$(CURDIR)),$(error make cannot work in a path that has a space. Move the checkout out of "$(CURDIR)"))

KUBERNETES_VERSION ?= 1.34.3
IMAGE ?= sluice:$(VERSION)
# Where make push publishes, such as registry.example.com/team. The files of make release name it too.
REGISTRY ?=
# Set to true for a registry that has no TLS.
PLAIN_HTTP ?= false
# The architectures of the image that make release and make push build.
ARCHITECTURES ?= amd64 arm64
# Where you will serve the files of make release. The krew manifest points there.
DOWNLOAD_URL ?=
# make release writes to $(DIST)/release, and make push to $(DIST)/push.
DIST ?= dist
# Has make test run go test with these arguments, such as TEST_ARGS='./test/integration -ginkgo.focus=Certificates'.
TEST_ARGS ?=
# How many clusters share the specs that need an API server, which mostly wait. Each needs about 2 GiB.
CLUSTERS ?= 3
# Passed to make test-node's specs, such as NODE_ARGS=-ginkgo.focus=rollout.
NODE_ARGS ?=
# The parts that make bench runs, such as BENCH='webhook soak'. None means all but soak.
BENCH ?=
# How long make fuzz runs each target.
FUZZ_TIME ?= 1m
# Passed to make drill. With -confine it measures sluice freeze --confine instead.
DRILL_ARGS ?= -picture docs/drill.svg -reports bin

TOOLS := $(CURDIR)/.tools
KUBERNETES := $(TOOLS)/kubernetes-$(KUBERNETES_VERSION)
ETCD := $(TOOLS)/bin/etcd
HELM := $(TOOLS)/kubernetes-helm-4.2.0
HELM3 := $(TOOLS)/kubernetes-helm-3.19.0
VALKEY := $(TOOLS)/valkey-server-9.1.0
REDIS6 := $(TOOLS)/redis-server-6.2.5
PROMETHEUS := $(TOOLS)/prometheus-2.34.0
PROMTOOL := $(TOOLS)/promtool-0.313.5
LINT := $(TOOLS)/golangci-lint-2.12.2
GORELEASER := $(TOOLS)/goreleaser-2.11.2
CA_ROOTS := $(TOOLS)/ca-certificates-2026.10.18
PACKAGERS := $(CA_ROOTS) $(addprefix $(TOOLS)/,crane-0.21.6 syft-1.44.0 oras-1.2.3 kustomize-5.8.1 go-yq-4.53.2 tar-1.35) $(HELM)

ON_PATH := $(TOOLS) $(KUBERNETES) $(VALKEY) $(PROMETHEUS) $(PROMTOOL) $(LINT) $(GORELEASER) $(PACKAGERS)
export PATH := $(subst /bin: ,/bin:,$(addsuffix /bin:,$(ON_PATH)))$(PATH)

# golangci-lint keeps its findings by a package's content, with the paths of the checkout that it saw
# first. In a shared cache, it would look for this checkout's nolint comments in another's files.
export GOLANGCI_LINT_CACHE := $(TOOLS)/golangci-lint-cache

# The env makes sure of a lookup in the PATH above, which an old make would skip.
RUN := env
# Every file of a release has this time, so that two runs give the same bytes.
RELEASE := env VERSION=$(VERSION) RELEASE_TIME=2000-01-01T00:00:00Z

.PHONY: help build image release push check-registry test test-slow demo demo-cluster drill bench fuzz generate picture verify lint

help: ## List the targets
	@awk -F ':.*## ' 'NF == 2 { printf "%-14s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/sluice
	go build -o bin/sluice ./cmd/sluice

image: ## Build the container image with Docker, as IMAGE
	docker build --tag $(IMAGE) .

# $(call package,DIR) writes the image, its SBOMs, the charts and the plain manifest to a fresh directory.
define package
rm -rf "$(1)" && mkdir -p "$(1)"
$(RELEASE) CA_BUNDLE=$(CA_ROOTS)/ssl/cacert.pem hack/release/image.sh "$(1)" $(ARCHITECTURES)
$(RELEASE) hack/release/manifests.sh "$(1)" $(if $(REGISTRY),$(REGISTRY)/)sluice
endef

release: $(if $(REGISTRY),check-registry) $(addsuffix /.installed,$(GORELEASER) $(PACKAGERS)) ## Build every file of a release, with no Docker
	$(call package,$(DIST)/release)
	$(RELEASE) DOWNLOAD_URL='$(DOWNLOAD_URL:/=)' goreleaser release --snapshot --clean --parallelism=1
	cp bin/goreleaser/*.tar.gz bin/goreleaser/*.zip "$(DIST)/release"
	cp bin/goreleaser/krew/sluice.yaml "$(DIST)/release/sluice-krew.yaml"
	cd "$(DIST)/release" && LC_ALL=C sh -c 'sha256sum sluice* 2>/dev/null || shasum -a 256 sluice*' >checksums.txt

push: check-registry $(addsuffix /.installed,$(PACKAGERS)) ## Publish the image and the charts to REGISTRY, with no Docker
	$(call package,$(DIST)/push)
	$(RELEASE) PLAIN_HTTP=$(PLAIN_HTTP) hack/release/push.sh "$(DIST)/push" $(REGISTRY) $(ARCHITECTURES)

check-registry:
	@hack/release/check-registry.sh '$(REGISTRY)'

# What a cluster of test/internal/cluster needs. It finds Sluice in bin, so that several clusters do not each build it.
CLUSTER := build $(ETCD) $(KUBERNETES)/.installed $(HELM)/.installed
SPEC_TOOLS := $(CLUSTER) $(addsuffix /.installed,$(VALKEY) $(PROMETHEUS) $(PROMTOOL)) $(TOOLS)/bin/helm3 $(TOOLS)/bin/redis6-server
# These have a tier or a module of their own.
NOT_UNIT := test/integration,test/e2e,test/upgrade,test/node,test/bench,test/flux,hack/compat
REPORTS := bin/reports
# make lint does the vetting, which would otherwise analyse every dependency again for each kind of build.
GINKGO := go tool ginkgo --vet=off --keep-going --timeout=30m --output-dir=$(REPORTS)

# $(call specs,LABELS) runs the unit and integration specs that pass a label filter. The commands do
# without the race detector, because they start no goroutine and would take many minutes with it.
define specs
rm -rf $(REPORTS)
$(GINKGO) --label-filter='$(1)' --json-report=unit.json --procs=2 --race -r --skip-package=cmd/sluice,internal/cli,$(NOT_UNIT)
$(GINKGO) --label-filter='$(1)' --json-report=commands.json --procs=2 -r cmd/sluice internal/cli
go -C hack/compat test -vet=off -count=1 ./... -ginkgo.label-filter='$(1)'
$(GINKGO) --label-filter='$(1)' --json-report=integration.json --procs=$(CLUSTERS) --race test/integration
endef

test: $(SPEC_TOOLS) ## Run the unit and integration specs that are not labelled slow
ifeq ($(TEST_ARGS),)
	$(call specs,!slow)
	go run ./hack/summary $(REPORTS)
else
	go test -race -vet=off -count=1 -p=1 -timeout=60m $(TEST_ARGS) -test.v
endif

# The race detector would not see into the processes of the last two suites.
test-slow: $(SPEC_TOOLS) $(TOOLS)/bin/etcdctl $(TOOLS)/bin/flux-apply ## Run the other specs that need no root
	$(call specs,slow)
	$(GINKGO) --json-report=e2e.json --procs=$(CLUSTERS) test/e2e test/upgrade
	go run ./hack/summary $(REPORTS)

.PHONY: test-node node-packages
test-node: node-packages $(ETCD) $(addsuffix /.installed,$(KUBERNETES) $(VALKEY) $(GORELEASER) $(PACKAGERS)) ## Run Sluice's image on a real node; needs root on x86-64 Linux
	go mod download
	go test -vet=off -tags=node -count=1 -timeout=40m ./test/node -test.v -ginkgo.v -ginkgo.json-report=$(CURDIR)/$(REPORTS)/node.json $(NODE_ARGS)

node-packages:
	hack/install-node-packages.sh

demo: $(CLUSTER) ## Flood a local cluster under each algorithm
	go run ./test/demo

demo-cluster: $(CLUSTER) ## Run a local cluster with Sluice until interrupted
	go run ./test/demo -stay

drill: $(CLUSTER) $(TOOLS)/bin/etcdctl $(TOOLS)/bin/flux-apply ## Replay incidents without Sluice and with the starting policies
	go run ./test/drill $(DRILL_ARGS)

# The benchmarks build Sluice with the settings of the image, which make it a quarter smaller.
bench: $(CLUSTER) $(VALKEY)/.installed ## Measure Sluice beside its peers
	CGO_ENABLED=0 GOFLAGS="$$GOFLAGS -trimpath" go -C test/bench run . $(BENCH)

fuzz: ## Fuzz each parser for FUZZ_TIME
	git grep -o '^func Fuzz[A-Za-z]*' -- '*_test.go' | while IFS=': ' read -r file _ target; do \
		go test "./$${file%/*}" -run='^$$' -fuzz="^$$target\$$" -fuzztime=$(FUZZ_TIME) -fuzzminimizetime=10x || exit; \
	done

generate: picture $(TOOLS)/bin/controller-gen $(HELM)/.installed ## Write the CRDs, deep copies, charts' versions, kustomize install and references
	hack/generate.sh $(VERSION)

picture: ## Draw the picture of the algorithms with the real limiter
	go run ./hack/picture >docs/algorithms.svg

verify: ## Fail if a generated file or go.mod is out of date, or on a break with the latest release
	hack/verify.sh

lint: $(LINT)/.installed $(HELM)/.installed ## Run go vet, golangci-lint and helm lint
	go vet -tags=node ./...
	go -C test/bench vet ./...
	go -C test/flux vet ./...
	go -C hack/compat vet ./...
	$(RUN) golangci-lint run ./...
	cd test/bench && golangci-lint run ./...
	cd test/flux && golangci-lint run ./...
	cd hack/compat && golangci-lint run ./...
	$(RUN) helm lint --strict --kube-version $(KUBERNETES_VERSION) charts/sluice charts/sluice-policies

$(KUBERNETES)/.installed:
	hack/install-tools.sh $(@D) kubernetes-server=$(KUBERNETES_VERSION) kubernetes-client=$(KUBERNETES_VERSION)
	@touch $@

$(TOOLS)/%/.installed:
	hack/install-tools.sh $(@D) $(shell echo $* | sed 's/\(.*\)-/\1=/')
	@touch $@

$(TOOLS)/bin/helm3: $(HELM3)/.installed
	@mkdir -p $(@D) && ln -sf $(HELM3)/bin/helm $@ && touch $@

$(TOOLS)/bin/redis6-server: $(REDIS6)/.installed
	@mkdir -p $(@D) && ln -sf $(REDIS6)/bin/redis-server $@ && touch -c $@

$(TOOLS)/bin/controller-gen: hack/tools/go.mod
	go -C hack/tools build -o $@ sigs.k8s.io/controller-tools/cmd/controller-gen

# conda-forge's etcd is 3.4, with which the API server reports no object counts.
$(ETCD): hack/etcd/go.mod
	go -C hack/etcd build -o $@ go.etcd.io/etcd/server/v3

$(TOOLS)/bin/flux-apply: test/flux/go.mod test/flux/main.go
	go -C test/flux build -o $@ .

$(TOOLS)/bin/etcdctl: hack/etcd/go.mod
	go -C hack/etcd build -o $@ go.etcd.io/etcd/etcdctl/v3
