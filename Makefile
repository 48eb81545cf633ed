# Tools and jars are fetched into .cache on first use.
CACHE := $(CURDIR)/.cache
KAFKA := $(CACHE)/kafka
OLDEST_KAFKA := $(CACHE)/oldest-kafka
LINTER := $(CACHE)/bin/golangci-lint
GENERATOR := $(CACHE)/bin/oapi-codegen

.PHONY: build run run-marketplace test test-upgrade test-rules test-kafka test-oldest-kafka test-pgbouncer test-deploy test-rabbitmq test-browser bench faults lint generate verify-generated

build:
	go build -o bin/ledger ./cmd/ledger

run: build
	@exec bin/ledger dev --demo

run-marketplace: build
	@exec bin/ledger dev --marketplace

# TESTFLAGS=-race adds the race detector, to the binary under test too. LEDGER_POSTGRES_BIN chooses the Postgres.
# Most tests wait on servers, so more run at once than there are processors. The longest package starts first.
test:
	go test -parallel 4 $(TESTFLAGS) ./test/e2e ./...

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
