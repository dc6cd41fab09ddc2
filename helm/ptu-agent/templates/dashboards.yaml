{{- if .Values.dashboards.enabled }}
{{- range $path, $_ := .Files.Glob "dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "ptu-agent.fullname" $ }}-{{ base $path | trimSuffix ".json" | replace "_" "-" }}
  namespace: {{ $.Values.dashboards.namespace | default $.Release.Namespace | quote }}
  labels:
    {{- include "ptu-agent.labels" $ | nindent 4 }}
    {{- with $.Values.dashboards.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
  {{- with $.Values.dashboards.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{- /* The sidecar puts every application's dashboards in one folder, named by these keys. */}}
  ptu-agent-{{ base $path }}: |
    {{- $.Files.Get $path | trim | nindent 4 }}
{{- else }}
{{- fail "The chart's dashboards/ link leads nowhere. Install from a whole checkout with symbolic links, or from `helm package`." }}
{{- end }}
{{- end }}
