apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [vllm.yaml, sglang.yaml]
components: [../sidecar]

images:
  - {name: tokwire, newName: registry.example.com/tokwire, newTag: dev}

# The sidecar expects the engine on port 8000. SGLang has another, and a name tells the two apart in the metrics.
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: sglang}
      spec:
        template:
          spec:
            initContainers:
              - name: tokwire
                env: [{name: TOKWIRE_UPSTREAM, value: "sglang=127.0.0.1:30000"}]
