apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [migrate.yaml, serve.yaml]

images:
  - name: ledger
    newName: registry.example/ledger
    newTag: 1.0.0

# A change here gives the map a new name, and so rolls the pods.
configMapGenerator:
  - name: ledger
    literals:
      - LEDGER_KAFKA_BROKERS=kafka.example:9093
      - LEDGER_KAFKA_TLS=true
      - LEDGER_KAFKA_SASL=scram-sha-512
      - LEDGER_KAFKA_USERNAME=ledger
