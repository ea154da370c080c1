{{- if .Values.dashboard.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tokwire.metadata" (list . .Values.dashboard.labels) | nindent 2 }}
data:
  tokwire.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
