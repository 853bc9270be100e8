export CGO_ENABLED ?= 0

SEEDS ?= 5000
FIRST ?= 1
COMMANDS ?= 1000000
DURATION ?= 3m
FUZZTIME ?= 10s
# Black-box tests mostly wait, so more of them run at once than there are cores.
PARALLEL ?= 5

RELEASED = d628010e8024e4fc13aad41744295cfbdf3b0545

PACKAGES ?= ./...
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

.PHONY: build dist bin/sluice-race test race upgrade lint fuzz sim differential faults mutants bench bench-quick bench-report soak pgo lab-netns containers clean

build: ## bin/sluice
	go build -o bin/sluice .

dist: ## static archives for PLATFORMS in dist/, with checksums; for Linux also Debian packages, if dpkg-deb is there
	deploy/dist.sh $(PLATFORMS)

# Tests do without default.pgo, for which every library would be compiled a second time.
test: ## unit, property and black-box tests, and a few hundred simulated runs
	go test -pgo=off -parallel $(PARALLEL) -timeout 15m ./...

bin/sluice-race:
	CGO_ENABLED=1 go build -race -pgo=off -o $@ .

race: bin/sluice-race ## the same under the race detector, node processes included; needs a C compiler
	CGO_ENABLED=1 SLUICE_BIN=$(CURDIR)/bin/sluice-race go test -parallel $(PARALLEL) -race -pgo=off -short -timeout 20m -run '$(RUN)' $(PACKAGES)

bin/sluice-released: ## the last release, built from git
	rm -rf $@.src && mkdir -p $@.src
	git archive $(RELEASED) | tar -x -C $@.src
	cd $@.src && go build -pgo=off -o ../$(@F) .
	rm -r $@.src

upgrade: bin/sluice-released ## a rolling upgrade from the last release, a rollback, and what refuses that release
	RELEASED_SLUICE=$(CURDIR)/$< go test -pgo=off -count=1 -run 'TestUpgrade|EverySurface/older' ./integration

lint: ## needs golangci-lint
	go vet ./...
	golangci-lint run

fuzz: ## each fuzz test for FUZZTIME
	@set -e; for file in $$(grep -rl --include='*_test.go' '^func Fuzz' .); do \
		for name in $$(sed -n 's/^func \(Fuzz[A-Za-z]*\).*/\1/p' $$file); do \
			go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) $$(dirname $$file); \
		done; \
	done

sim: ## the simulator: SEEDS runs from FIRST, or one traced run with SEED=n. SIM=ordering is that of decisions
	go test ./integration/sim/$(SIM) -count=1 -timeout 0 -run 'TestSeeds$$' -v -args \
		$(if $(SEED),-seed=$(SEED),-seeds=$(SEEDS) -first=$(FIRST))

differential: ## the same random commands to Sluice and to redis-server-7.4: COMMANDS, SEED, SETUP
	go test ./integration/differential -count=1 -timeout 0 -parallel 4 -run 'TestRandomCommands/$(SETUP)' -v -args \
		-commands=$(COMMANDS) $(if $(SEED),-seed=$(SEED))

faults: ## five real nodes under faults: DURATION, SEED, WORKLOAD, NEMESIS; LAB=1 tests the lab that is up
	go run ./integration/faults $(if $(LAB),--lab) --duration '$(DURATION)' --out out/faults \
		$(if $(SEED),--seed '$(SEED)') $(if $(WORKLOAD),--workload '$(WORKLOAD)') $(if $(NEMESIS),--nemesis '$(NEMESIS)')

mutants: ## break the product in known ways, and check that a rig notices each
	go run ./integration/mutants

# Each run leaves a file in RESULTS, whose names sort by time.
BENCH = go run -pgo=off ./integration/bench
RESULTS ?= out/bench
MEASURE = $(BENCH) -sluice bin/sluice -results $(RESULTS)/$(shell date -u +%Y%m%dT%H%M%S).json $(if $(AGAINST),-against $(AGAINST))

bench: build ## Sluice beside its peers; see docs/reference/performance.md. ONLY names some measures, AGAINST another build, ARGS more flags
	$(MEASURE) $(if $(ONLY),-only $(ONLY)) $(ARGS)

bench-quick: ONLY = strings,counters,collections,sequences,durable,starts,resync,flush,cycles,mixed
bench-quick: build ## one run of the headline rows, in ten minutes
	$(MEASURE) -runs 1 -time 10s -peer-time 12s -only $(ONLY) \
		-skip '^(strings|counters)/Kvrocks|GCOUNT|straight after|^durable/SET$$|first FLUSHALL|forgets|^flush/Valkey|^cycles/.*(three|3) nodes' $(ARGS)

soak: build ## queues and a cache with a backup and a DR for 30 minutes; it fails if memory, disk or descriptors grow
	$(MEASURE) -runs 1 -only soak $(ARGS)

bench-report: ## merge RESULTS into the figures and the chart of docs/reference/performance.md, and print its tables
	$(BENCH) report -results docs/reference/performance.json -chart docs/reference/performance.svg \
		$(wildcard docs/reference/performance.json) $(sort $(wildcard $(RESULTS)/*.json))

pgo: ## default.pgo, after a change to a hot path
	integration/bench/profile.sh

lab-netns: build ## the Vagrant lab's nodes and exercise in network namespaces; needs root
	integration/lab/netns.sh

containers: ## build the Dockerfile with Podman, and run the image and compose.yaml; needs root
	integration/packages/containers.sh

clean:
	rm -rf bin dist out
