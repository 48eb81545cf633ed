global:
  scrape_interval: 15s
  scrape_timeout: 12s # a scrape asks Kafka and Postgres, and waits for each up to 5 seconds
  evaluation_interval: 15s
  external_labels:
    # Where this repository can be read. Each alert's runbook link begins with it.
    repository: https://git.example/ledger/blob/main

rule_files: [alerts.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  - job_name: ledger
    static_configs:
      - targets: [ledger-1:9464, ledger-2:9464]
