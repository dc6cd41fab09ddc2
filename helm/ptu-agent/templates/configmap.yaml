{{- range $key, $instead := dict "listen" "service.port" "data_dir" "persistence" "server" "server" }}
{{- if hasKey $.Values.config $key }}
{{- fail (printf "config.%s is set by the chart. Remove it, and use the chart's own %s." $key $instead) }}
{{- end }}
{{- end }}
{{- if and .Values.server.anonymous .Values.server.token.existingSecret }}
{{- fail "Set server.anonymous or server.token.existingSecret, not both." }}
{{- end }}
{{- range $channel, $given := pick (.Values.config.report | default dict) "email" "slack" "teams" "webhook" }}
{{- if and $given (or (kindIs "string" $given) $given.url $given.password) }}
{{- fail (printf "config.report.%s holds a secret, which would land in a ConfigMap. Give it through extraEnv, or as url_file or password_file." $channel) }}
{{- end }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "ptu-agent.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- include "ptu-agent.config" . | nindent 4 }}
