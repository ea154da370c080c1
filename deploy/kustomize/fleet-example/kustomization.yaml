apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../example]
components: [../fleet]

images:
  - {name: tokwire, newName: registry.example.com/tokwire, newTag: dev}
