{{- $viewer := .Values.viewer | default dict }}
{{- if $viewer.enabled }}
{{- $name := include "tokwire.name" . | trunc 56 | trimSuffix "-" }}
{{- $upload := (.Values.history | default dict).upload }}
{{- $sources := $viewer.sources | default (compact (list (printf "http://%s-peers:8411" $name) $upload)) -}}
# One name for the admin addresses of all the pods, also those that are starting or draining.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-peers
  namespace: {{ .Release.Namespace | quote }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "tokwire.selector" . | nindent 4 }}
  ports:
    - {name: web, port: 8411}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-viewer
  namespace: {{ .Release.Namespace | quote }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: tokwire-viewer, app.kubernetes.io/instance: {{ .Release.Name | quote }}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tokwire-viewer, app.kubernetes.io/instance: {{ .Release.Name | quote }}}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- with .Values.serviceAccountName }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      securityContext: {{ toJson .Values.podSecurityContext }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      volumes: {{ toJson ($viewer.extraVolumes | default list) }}
      containers:
        - name: viewer
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - view
            # The page has no password, so only kubectl port-forward reaches it.
            - --web.listen-address=127.0.0.1:8411
            - --since={{ $viewer.since | default "1h" }}
            {{- range $sources }}
            - {{ quote . }}
            {{- end }}
          env: {{ toJson (.Values.extraEnv | default list) }}
          resources: {{ toJson ($viewer.resources | default dict) }}
          securityContext: {{ toJson .Values.securityContext }}
          volumeMounts: {{ toJson ($viewer.extraVolumeMounts | default list) }}
{{- end }}
