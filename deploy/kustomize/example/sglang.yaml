# Stands for your own manifests. The only change to them is the label tokwire: sidecar.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: sglang
  labels: {tokwire: sidecar}
spec:
  selector:
    matchLabels: {app: sglang}
  template:
    metadata:
      labels: {app: sglang}
    spec:
      enableServiceLinks: false
      containers:
        - name: sglang
          image: lmsysorg/sglang
          command: [python3, -m, sglang.launch_server, --model-path=Qwen/Qwen3-0.6B, --host=0.0.0.0]
          ports: [{containerPort: 30000}]
          readinessProbe:
            httpGet: {path: /health, port: 30000}
            timeoutSeconds: 30 # /health generates a token, which takes longer than the default second.
          resources:
            limits: {nvidia.com/gpu: 1}
---
apiVersion: v1
kind: Service
metadata:
  name: sglang
  labels: {tokwire: sidecar}
spec:
  selector: {app: sglang}
  ports: [{port: 30000}]
