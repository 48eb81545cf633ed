route:
  receiver: slack
  group_by: [alertname, job, severity]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 4h
  routes:
    # To wake someone, give this route your pager's receiver.
    - matchers: [severity = page]
      receiver: slack
      repeat_interval: 30m

inhibit_rules:
  - source_matchers: [severity = page]
    target_matchers: [severity = warning]
    equal: [alertname, job]

receivers:
  - name: slack
    slack_configs:
      - api_url_file: /run/secrets/slack_webhook_url
        send_resolved: true
        title: '[{{ .Status | toUpper }}] {{ .CommonLabels.alertname }} ({{ .CommonLabels.job }}, {{ .CommonLabels.severity }})'
        text: |-
          {{ range .Alerts }}{{ .Annotations.summary }} <{{ .Labels.repository }}/{{ .Annotations.runbook }}|Runbook>
          {{ end }}
