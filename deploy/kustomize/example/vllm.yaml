# Stands for your own manifests. The only change to them is the label tokwire: sidecar.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: vllm
  labels: {tokwire: sidecar}
spec:
  selector:
    matchLabels: {app: vllm}
  template:
    metadata:
      labels: {app: vllm}
    spec:
      enableServiceLinks: false
      containers:
        - name: vllm
          image: vllm/vllm-openai
          command: [vllm, serve, Qwen/Qwen3-0.6B]
          ports: [{containerPort: 8000}]
          readinessProbe:
            httpGet: {path: /health, port: 8000}
            timeoutSeconds: 5
          resources:
            limits: {nvidia.com/gpu: 1}
---
apiVersion: v1
kind: Service
metadata:
  name: vllm
  labels: {tokwire: sidecar}
spec:
  selector: {app: vllm}
  ports: [{port: 8000}]
