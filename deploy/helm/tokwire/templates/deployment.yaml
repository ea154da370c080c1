{{- $repository := required "image.repository is required: build deploy/Dockerfile and push it to your registry" .Values.image.repository }}
{{- $tag := required "image.tag is required" .Values.image.tag }}
{{- $upstream := required "upstream is required: for example --set upstream=http://vllm:8000" .Values.upstream }}
{{- $volumes := .Values.extraVolumes | default list }}
{{- $mounts := .Values.extraVolumeMounts | default list }}
{{- /* The root file system is read-only, and run --intercept needs a temporary folder. */}}
{{- $hasTmp := false }}
{{- range $mounts }}
{{- if eq (clean .mountPath) "/tmp" }}
{{- $hasTmp = true }}
{{- end }}
{{- end }}
{{- if not $hasTmp }}
{{- /* In memory, a full volume fails a write. On disk it would get the pod evicted. */}}
{{- $volumes = append $volumes (dict "name" "tokwire-tmp" "emptyDir" (dict "medium" "Memory" "sizeLimit" "64Mi")) }}
{{- $mounts = append $mounts (dict "name" "tokwire-tmp" "mountPath" "/tmp") }}
{{- end }}
{{- /* helm upgrade --reuse-values brings no new defaults, so each of these has its own here. */}}
{{- $history := .Values.history | default dict }}
{{- $keepsHistory := dig "enabled" true $history }}
{{- if $keepsHistory }}
{{- $volumes = append $volumes (merge (dict "name" "tokwire-history") ($history.volume | default (dict "emptyDir" dict))) }}
{{- $mounts = append $mounts (dict "name" "tokwire-history" "mountPath" "/state") }}
{{- end }}
{{- with .Values.fleetKeySecret }}
{{- $volumes = append $volumes (dict "name" "tokwire-key" "secret" (dict "secretName" .)) }}
{{- $mounts = append $mounts (dict "name" "tokwire-key" "mountPath" "/fleet" "readOnly" true) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tokwire.metadata" (list . dict) | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels:
      {{- include "tokwire.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "tokwire.selector" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- with .Values.serviceAccountName }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      # The 10 s are for writing the last records and spans.
      terminationGracePeriodSeconds: {{ add .Values.drain.delaySeconds .Values.drain.timeoutSeconds 10 }}
      securityContext: {{ toJson .Values.podSecurityContext }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
      volumes: {{ toJson $volumes }}
      containers:
        - name: tokwire
          image: "{{ $repository }}:{{ $tag }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - serve
            - {{ print "--upstream=" $upstream | quote }}
            - --listen=:8410
            - --web.listen-address=:8411
            - --engine={{ .Values.engine }}
            - --force={{ include "tokwire.orOff" .Values.force }}
            - {{ print "--records=" (include "tokwire.orOff" .Values.records) | quote }}
            {{- if $keepsHistory }}
            - --history-size={{ $history.size | default "1GiB" }}
            - --history-age={{ $history.age | default "30d" }}
            {{- else }}
            - --no-history
            {{- end }}
            {{- with $history.upload }}
            - {{ print "--history-upload=" . | quote }}
            {{- end }}
            {{- if .Values.fleetKeySecret }}
            - --fleet-key-file=/fleet/key
            {{- end }}
            {{- with .Values.backendHeader }}
            - {{ print "--backend-header=" . | quote }}
            {{- end }}
            {{- with .Values.externalURL }}
            - {{ print "--web.external-url=" . | quote }}
            {{- end }}
            - --drain-delay={{ int .Values.drain.delaySeconds }}s
            - --drain-timeout={{ int .Values.drain.timeoutSeconds }}s
            {{- range $name, $header := .Values.labels }}
            - {{ printf "--label=%s=%s" $name $header | quote }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: TOKWIRE_INSTANCE, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            {{- with .Values.goMemLimit }}
            - {name: GOMEMLIMIT, value: {{ quote . }}}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: 8410}
            - {name: web, containerPort: 8411}
          livenessProbe: {{ toJson .Values.livenessProbe }}
          readinessProbe: {{ toJson .Values.readinessProbe }}
          resources: {{ toJson .Values.resources }}
          securityContext: {{ toJson .Values.securityContext }}
          volumeMounts: {{ toJson $mounts }}
