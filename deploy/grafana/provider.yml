apiVersion: 1
providers:
  - name: ledger
    options:
      path: /etc/grafana/dashboards
