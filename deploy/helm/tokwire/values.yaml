# Required. Build deploy/Dockerfile and push it to a registry of your own.
image:
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Required. The engine, as [NAME=]URL: for example llama=http://vllm:8000.
upstream: ""
# auto, or a profile's name.
engine: auto
# tokens, usage or off.
force: tokens
# Request headers that become labels: for example {team: X-Team}.
labels: {}
# "-" writes a JSON line for each request to the pod's log, and "off" writes none.
records: "-"

# The records that the page and "tokwire why" read.
history:
  enabled: true
  # Keep the request for ephemeral-storage, below, a little above this.
  size: 1GiB
  age: 30d
  # Any volume. The default is an emptyDir, which outlasts a restart, but not its pod. A sizeLimit would get the pod evicted.
  # For a persistentVolumeClaim, set podSecurityContext.fsGroup too.
  volume: {}
  # s3://bucket/prefix, where the history outlasts its pods. Credentials come from serviceAccountName or extraEnv.
  upload: ""
# A Secret whose entry "key" is the fleet's key. With it, conversations are joined across pods and releases.
fleetKeySecret: ""
# The response header in which a router upstream names its engine.
backendHeader: ""
serviceAccountName: ""

# One page for all the pods: kubectl port-forward deployment/NAME-viewer 8411. It gets extraEnv too.
viewer:
  enabled: false
  since: 1h
  # The default is this release's pods and history.upload. With a password: https://USER:$(PASSWORD)@NAME-peers:8411.
  sources: []
  resources:
    requests: {cpu: 100m, memory: 512Mi}
  extraVolumes: []
  extraVolumeMounts: []

# The address at which people open the page, for the links of alerts. Without it they lead to the pod's own.
externalURL: ""

extraArgs: []
# For example the OTEL_* variables.
extraEnv: []
# /tmp is an emptyDir of 64Mi, unless one of these mounts takes its place.
extraVolumes: []
extraVolumeMounts: []

# With more, each sees only some turns of a conversation and some of the engine's requests, and so can tell less.
replicaCount: 1

drain:
  # A stopping pod accepts requests for this long, while the Service forgets it.
  delaySeconds: 5
  # Then open streams get this long to finish.
  timeoutSeconds: 120

service:
  type: ClusterIP
  port: 8000
  annotations: {}

# There is no CPU limit, because a throttled proxy delays the tokens that it measures.
# The memory limit covers every default budget at once:
#   512Mi  request bodies (--max-bodies), outside the Go heap
#   256Mi  backlogs of slow clients (--max-backlogs), outside the Go heap
#   640Mi  the Go heap (goMemLimit), which holds the 128Mi of events (--max-events)
#   128Mi  the program itself, and the kernel's socket buffers
resources:
  requests:
    cpu: 250m
    memory: 128Mi
    ephemeral-storage: 1200Mi
  limits:
    memory: 1536Mi
# GOMEMLIMIT: near this, Go collects garbage more often. Go does not count bodies and backlogs, so if you change a budget
# or the memory limit, keep this at the limit less those two and 128Mi. Empty leaves it unset.
goMemLimit: 640MiB

# With passwords in --web.config.file, set httpGet to null and give a tcpSocket.
livenessProbe:
  httpGet: {path: /healthz, port: web}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: web}
  periodSeconds: 2
  timeoutSeconds: 2

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}

# These two need the Prometheus Operator. labels is for its selectors.
podMonitor:
  enabled: false
  interval: 15s
  # Where Prometheus scrapes native histograms, this keeps the _bucket series that the dashboard and the rules need.
  # Set it to false for an operator older than 0.78, which does not know the field.
  scrapeClassicHistograms: true
  labels: {}
# The rules and the dashboard cover every tokwire that Prometheus scrapes: enable them in one release only.
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"
