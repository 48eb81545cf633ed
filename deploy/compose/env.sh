#!/bin/sh
# Prints new secrets for compose.yaml: deploy/compose/env.sh > deploy/.env
for name in POSTGRES_PASSWORD OWNER_PASSWORD SERVE_PASSWORD OPERATOR_TOKEN GRAFANA_PASSWORD; do
	echo "$name=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')"
done
echo "# Put your Slack app's incoming webhook here. Until then, alerts show only in Alertmanager."
echo "SLACK_WEBHOOK_URL=http://127.0.0.1:1/"
