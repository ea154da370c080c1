# Has the Prometheus Operator scrape every sidecar in this namespace.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: tokwire-sidecars
spec:
  selector:
    matchLabels:
      tokwire: sidecar
  podMetricsEndpoints:
    - port: tokwire-web
      interval: 15s
