# The whole system on one machine, with ports on loopback only. docs/operations.md says how to start it.
name: ledger

x-kafka: &kafka
  image: apache/kafka:4.1.0
  restart: unless-stopped
x-kafka-settings: &kafka-settings
  CLUSTER_ID: ledger-compose-kafka-w
  KAFKA_PROCESS_ROLES: broker,controller
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka-1:9093,2@kafka-2:9093,3@kafka-3:9093
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_LISTENERS: INSIDE://:19092,CONTROLLER://:9093,HOST://:9092
  KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT,HOST:PLAINTEXT
  KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
  KAFKA_LOG_DIRS: /var/lib/kafka/data
  KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
  KAFKA_HEAP_OPTS: -Xmx512m

x-ledger: &ledger
  build: {context: .., dockerfile: deploy/Dockerfile}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
x-consumer: &consumer
  <<: *ledger
  restart: unless-stopped
  stop_grace_period: 30s
  mem_limit: 512m
  environment:
    LEDGER_DATABASE_URL: postgres://ledger_serve:${SERVE_PASSWORD:?run compose/env.sh}@postgres/ledger
    LEDGER_KAFKA_BROKERS: &brokers kafka-1:19092,kafka-2:19092,kafka-3:19092
    LEDGER_METRICS_ADDR: :9464 # not published, since the metrics need no token
    LEDGER_TOKENS: operator:operator:${OPERATOR_TOKEN:?run compose/env.sh}
  depends_on:
    migrate: {condition: service_completed_successfully}
    topics: {condition: service_started} # a consumer waits for its topic by itself

services:
  kafka-1:
    <<: *kafka
    environment:
      <<: *kafka-settings
      KAFKA_NODE_ID: 1
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka-1:19092,HOST://127.0.0.1:9092
    ports: [127.0.0.1:9092:9092]
    volumes: [kafka-1:/var/lib/kafka/data]
  kafka-2:
    <<: *kafka
    environment:
      <<: *kafka-settings
      KAFKA_NODE_ID: 2
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka-2:19092,HOST://127.0.0.1:9192
    ports: [127.0.0.1:9192:9092]
    volumes: [kafka-2:/var/lib/kafka/data]
  kafka-3:
    <<: *kafka
    environment:
      <<: *kafka-settings
      KAFKA_NODE_ID: 3
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka-3:19092,HOST://127.0.0.1:9292
    ports: [127.0.0.1:9292:9092]
    volumes: [kafka-3:/var/lib/kafka/data]

  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run compose/env.sh}
      OWNER_PASSWORD: ${OWNER_PASSWORD:?run compose/env.sh}
      SERVE_PASSWORD: ${SERVE_PASSWORD:?run compose/env.sh}
    volumes:
      - postgres:/var/lib/postgresql
      - ./compose/roles.sh:/docker-entrypoint-initdb.d/roles.sh:ro
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1] # by TCP, which is closed while roles.sh runs
      interval: 2s
      retries: 60

  migrate:
    <<: *ledger
    command: [migrate, --grant-to, ledger_serve]
    environment:
      LEDGER_DATABASE_URL: postgres://ledger_owner:${OWNER_PASSWORD:?run compose/env.sh}@postgres/ledger
    depends_on:
      postgres: {condition: service_healthy}

  topics:
    <<: *ledger
    command: [doctor, --only, kafka, --create-topics, --replication-factor, "3"]
    restart: on-failure # until all three brokers are up
    environment:
      LEDGER_KAFKA_BROKERS: *brokers
    depends_on: [kafka-1, kafka-2, kafka-3]

  ledger-1:
    <<: *consumer
    ports: [127.0.0.1:8080:8080]
  ledger-2:
    <<: *consumer
    ports: [127.0.0.1:8081:8080]

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: [127.0.0.1:9090:9090]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  alertmanager:
    image: prom/alertmanager:v0.28.1
    restart: unless-stopped
    ports: [127.0.0.1:9093:9093]
    secrets: [slack_webhook_url]
    volumes: [./alertmanager:/etc/alertmanager:ro]

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: [127.0.0.1:3000:3000]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run compose/env.sh}
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/ledger.yml:ro
      - ./grafana/provider.yml:/etc/grafana/provisioning/dashboards/ledger.yml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/ledger.json:ro

secrets:
  slack_webhook_url: {environment: SLACK_WEBHOOK_URL}

volumes: {kafka-1: {}, kafka-2: {}, kafka-3: {}, postgres: {}, prometheus: {}}
