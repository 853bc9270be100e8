export CGO_ENABLED ?= 0

SEEDS ?= 5000
FIRST ?= 1
COMMANDS ?= 1000000
DURATION ?= 3m
FUZZTIME ?= 10s
# Black-box tests mostly wait, so more of them run at once than there are cores.
PARALLEL ?= 5

.PHONY: build bin/sluice-race test race lint fuzz sim differential faults mutants bench lab-netns clean

build: ## bin/sluice
	go build -o bin/sluice .

test: ## unit, property and black-box tests, and a few hundred simulated runs
	go test -parallel $(PARALLEL) -timeout 15m ./...

bin/sluice-race:
	CGO_ENABLED=1 go build -race -o $@ .

race: bin/sluice-race ## the same under the race detector, node processes included; needs a C compiler
	CGO_ENABLED=1 SLUICE_BIN=$(CURDIR)/bin/sluice-race go test -parallel $(PARALLEL) -race -short -timeout 20m ./...

lint: ## needs golangci-lint
	go vet ./...
	golangci-lint run

fuzz: ## each fuzz test for FUZZTIME
	@set -e; for file in $$(grep -rl --include='*_test.go' '^func Fuzz' .); do \
		for name in $$(sed -n 's/^func \(Fuzz[A-Za-z]*\).*/\1/p' $$file); do \
			go test -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) $$(dirname $$file); \
		done; \
	done

sim: ## the simulator: SEEDS runs from FIRST, or one traced run with SEED=n
	go test ./integration/sim -count=1 -timeout 0 -run 'TestSeeds$$' -v -args \
		$(if $(SEED),-seed=$(SEED),-seeds=$(SEEDS) -first=$(FIRST))

differential: ## the same random commands to Sluice and to redis-server: COMMANDS, SEED, SETUP
	go test ./integration/differential -count=1 -timeout 0 -parallel 4 -run 'TestRandomCommands/$(SETUP)' -v -args \
		-commands=$(COMMANDS) $(if $(SEED),-seed=$(SEED))

faults: ## five real nodes under faults: DURATION, SEED, WORKLOAD, NEMESIS
	go run ./integration/faults --duration '$(DURATION)' --out out/faults \
		$(if $(SEED),--seed '$(SEED)') $(if $(WORKLOAD),--workload '$(WORKLOAD)') $(if $(NEMESIS),--nemesis '$(NEMESIS)')

mutants: ## break the product in known ways, and check that a rig notices each
	go run ./integration/mutants

bench: build ## Sluice beside its peers; see docs/performance.md. ONLY names some measures
	go run ./integration/bench -sluice bin/sluice $(if $(ONLY),-only $(ONLY))

lab-netns: build ## the Vagrant lab's nodes and exercise in network namespaces; needs root
	integration/lab/netns.sh

clean:
	rm -rf bin out
