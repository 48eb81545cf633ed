# Tools and jars are fetched into .cache on first use.
CACHE := $(CURDIR)/.cache
KAFKA := $(CACHE)/kafka
OLDEST_KAFKA := $(CACHE)/oldest-kafka
LINTER := $(CACHE)/bin/golangci-lint
GENERATOR := $(CACHE)/bin/oapi-codegen

.PHONY: build dist run run-marketplace test test-upgrade test-rules test-kafka test-oldest-kafka test-pgbouncer test-deploy test-rabbitmq test-browser test-docs bench faults lint generate verify-generated

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST ?= dist
DISTFLAGS ?= -trimpath

build:
	go build -ldflags '-X main.version=$(VERSION)' -o bin/ledger ./cmd/ledger

# An archive for each platform, with the binary, the manual and the files for deploying.
dist:
	@test -n '$(VERSION)' || { echo 'This is no Git checkout: give VERSION=1.0.0'; exit 1; }
	mkdir -p $(DIST)
	set -e; for platform in $(PLATFORMS); do \
		name=ledger-$(VERSION)-$${platform%/*}-$${platform#*/}; \
		CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} \
			go build $(DISTFLAGS) -ldflags '-s -w -X main.version=$(VERSION)' -o $(DIST)/$$name/ledger ./cmd/ledger; \
		tar -cf - --exclude='*_test.go' --exclude=.env *.md api/openapi.yaml docs deploy | tar -xf - -C $(DIST)/$$name; \
		tar -czf $(DIST)/$$name.tar.gz -C $(DIST) $$name; \
		rm -r $(DIST)/$$name; \
	done
	cd $(DIST) && shasum -a 256 ledger-$(VERSION)-*.tar.gz > SHA256SUMS

run: build
	@exec bin/ledger dev --demo

run-marketplace: build
	@exec bin/ledger dev --marketplace

# TESTFLAGS=-race adds the race detector, to the binary under test too. LEDGER_POSTGRES_BIN chooses the Postgres.
# Most tests wait on servers, so more run at once than there are processors. The longest package starts first.
# Vetting is left to `make lint`.
test:
	go test -parallel 4 -vet=off $(TESTFLAGS) ./test/e2e ./...

test-upgrade:
	LEDGER_TEST_UPGRADE=1 go test $(TESTFLAGS) -count=1 ./test/upgrade

# The engine and the pure deciding, which need no server.
test-rules:
	go test $(TESTFLAGS) ./internal/ledger ./api
	go test $(TESTFLAGS) ./internal/book -run Decide

PACKAGES ?= ./test/e2e ./internal/ops/doctor
test-kafka: $(KAFKA)
	LEDGER_TEST_KAFKA=$(KAFKA) go test $(TESTFLAGS) -count=1 -timeout 30m $(PACKAGES)

# The same tests on the oldest Apache Kafka that is supported, which has ZooKeeper and no topic ids.
test-oldest-kafka: $(OLDEST_KAFKA)
	LEDGER_TEST_KAFKA=$(OLDEST_KAFKA) go test $(TESTFLAGS) -count=1 -timeout 30m $(PACKAGES)

# Every instance goes through PgBouncer in transaction mode, as the least-privilege role.
test-pgbouncer:
	LEDGER_TEST_PGBOUNCER=1 go test $(TESTFLAGS) -count=1 -timeout 30m $(PACKAGES)

# docs/operations.md lists the programs that this needs.
test-deploy: $(KAFKA)
	LEDGER_TEST_DEPLOY=1 LEDGER_TEST_KAFKA=$(KAFKA) go test $(TESTFLAGS) -count=1 ./deploy

test-rabbitmq:
	LEDGER_TEST_RABBITMQ=1 go test $(TESTFLAGS) -count=1 ./test/e2e -run Rabbit

test-browser:
	LEDGER_TEST_BROWSER=1 go test $(TESTFLAGS) -count=1 ./internal/console

# The commands of the README and the tutorial, generated clients, `make dist` and the hosted workflow.
test-docs:
	LEDGER_TEST_DOCS=1 go test $(TESTFLAGS) -count=1 ./test/docs

BENCH ?= Throughput
bench: $(KAFKA)
	LEDGER_TEST_KAFKA=$(KAFKA) go test ./test/bench -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 2h $(BENCHFLAGS)

SEED ?= 1
DURATION ?= 5m
# The suite builds the binary where it has no network, so the modules must be there first.
faults: $(KAFKA)
	go mod download
	LEDGER_TEST_KAFKA=$(KAFKA) go test ./test/faults -v -count=1 -timeout 0 -seed $(SEED) -duration $(DURATION) $(FAULTFLAGS)

lint: $(LINTER)
	go vet ./...
	$(LINTER) run

generate: $(GENERATOR)
	cd api && $(GENERATOR) -config oapi-codegen.yaml openapi.yaml

verify-generated: generate
	git diff --exit-code api/openapi.gen.go

$(KAFKA): test/testkit/kafka/pom.xml
$(OLDEST_KAFKA): test/testkit/kafka/oldest.xml
$(KAFKA) $(OLDEST_KAFKA):
	rm -rf $@ $@.part
	mvn --batch-mode --quiet --file $< dependency:copy-dependencies -DoutputDirectory=$@.part
	mv $@.part $@

$(LINTER):
	GOBIN=$(CACHE)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2

$(GENERATOR):
	GOBIN=$(CACHE)/bin go install github.com/oapi-codegen/oapi-codegen/v2/cmd/oapi-codegen@v2.9.0
