{{- define "tokwire.name" -}}
{{- ternary .Release.Name (printf "%s-tokwire" .Release.Name) (contains "tokwire" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end }}

{{- define "tokwire.selector" -}}
app.kubernetes.io/name: tokwire
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes the root context and more labels. */}}
{{- define "tokwire.metadata" -}}
{{- $root := index . 0 -}}
name: {{ include "tokwire.name" $root }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "tokwire.selector" $root | nindent 2 }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
  helm.sh/chart: {{ $root.Chart.Name }}-{{ $root.Chart.Version }}
  {{- with index . 1 }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* YAML reads a bare off as false. */}}
{{- define "tokwire.orOff" -}}
{{- . | default "off" -}}
{{- end }}
