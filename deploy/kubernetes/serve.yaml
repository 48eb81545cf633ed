apiVersion: apps/v1
kind: Deployment
metadata:
  name: ledger
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: ledger}
  template:
    metadata:
      labels: {app.kubernetes.io/name: ledger}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      enableServiceLinks: false # they would be LEDGER_* variables, which are our flags
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: ledger}
      containers:
        - name: ledger
          image: ledger
          args: [serve]
          ports:
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9464} # not in the Service, since they need no token
          envFrom:
            - configMapRef: {name: ledger}
          env:
            - {name: LEDGER_METRICS_ADDR, value: ":9464"}
            - {name: LEDGER_DATABASE_URL_FILE, value: /run/secrets/ledger/database-url}
            - {name: LEDGER_KAFKA_PASSWORD_FILE, value: /run/secrets/ledger/kafka-password}
            - {name: LEDGER_TOKENS_FILE, value: /run/secrets/ledger/tokens}
          volumeMounts:
            - {name: secrets, mountPath: /run/secrets/ledger, readOnly: true}
            - {name: tmp, mountPath: /tmp}
          # /healthz asks neither Kafka nor Postgres: a restart would fix neither.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 3
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {cpu: "2", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: secrets
          secret: {secretName: ledger}
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: ledger
spec:
  selector: {app.kubernetes.io/name: ledger}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ledger
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # while Postgres is unavailable no pod is ready, and a node must still drain
  selector:
    matchLabels: {app.kubernetes.io/name: ledger}
