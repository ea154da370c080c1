# Adds tokwire to each Deployment that has the label tokwire: sidecar, and sends the first port of each Service
# with that label through it. See ../example.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: deployment.yaml
    target: {kind: Deployment, labelSelector: tokwire=sidecar}
  - target: {kind: Service, labelSelector: tokwire=sidecar}
    patch: |
      - {op: add, path: /spec/ports/0/targetPort, value: 8410}
