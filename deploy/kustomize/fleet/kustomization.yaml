# Goes after ../sidecar. It gives every sidecar the shared key and the bucket, and adds one viewer. It needs two Secrets:
# tokwire-key with the entry key, and tokwire-bucket with TOKWIRE_HISTORY_UPLOAD and any of AWS's variables.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [viewer.yaml]
patches:
  - path: deployment.yaml
    target: {kind: Deployment, labelSelector: tokwire=sidecar}
