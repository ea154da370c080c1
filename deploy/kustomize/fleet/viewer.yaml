# One name for the admin addresses of all the sidecars, also those whose engine is not ready.
apiVersion: v1
kind: Service
metadata:
  name: tokwire-peers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {tokwire: sidecar}
  ports:
    - {name: web, port: 8411}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tokwire-viewer
spec:
  selector:
    matchLabels: {tokwire: viewer}
  template:
    metadata:
      labels: {tokwire: viewer}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      containers:
        - name: viewer
          image: tokwire
          # The page has no password, so only kubectl port-forward reaches it.
          args: [view, "--web.listen-address=127.0.0.1:8411", --since=1h, "http://tokwire-peers:8411", $(TOKWIRE_HISTORY_UPLOAD)]
          envFrom:
            - secretRef: {name: tokwire-bucket}
          resources:
            requests: {cpu: 100m, memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
