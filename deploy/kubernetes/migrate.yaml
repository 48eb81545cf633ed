# Only this job holds the password of the role that owns the tables.
apiVersion: batch/v1
kind: Job
metadata:
  name: ledger-migrate
spec:
  backoffLimit: 6
  activeDeadlineSeconds: 3600
  ttlSecondsAfterFinished: 600
  template:
    metadata:
      labels: {app.kubernetes.io/name: ledger-migrate}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: migrate
          image: ledger
          args: [migrate, --grant-to, ledger_serve]
          envFrom:
            - configMapRef: {name: ledger} # for LEDGER_DATABASE_SCHEMA, if it is set
          env:
            - {name: LEDGER_DATABASE_URL_FILE, value: /run/secrets/ledger/database-url}
          volumeMounts:
            - {name: secrets, mountPath: /run/secrets/ledger, readOnly: true}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {cpu: 500m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      volumes:
        - name: secrets
          secret: {secretName: ledger-migrate}
