{{- $name := include "ptu-agent.tokenSecret" . }}
{{- if and $name (not .Values.server.token.existingSecret) }}
{{- /* Under `helm template`, lookup finds nothing. A token worked out from the values would be stable, but guessable. */}}
{{- $installed := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "ptu-agent.labels" . | nindent 4 }}
type: Opaque
data:
  {{ quote .Values.server.token.key }}: {{ get $installed .Values.server.token.key | default (randAlphaNum 48 | b64enc) | quote }}
{{- end }}
