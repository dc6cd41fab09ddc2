{{- if .Values.networkPolicy.enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "ptu-agent.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "ptu-agent.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  {{- /* A rule with no peers would admit everyone, so none means no rule. */}}
  {{- with .Values.networkPolicy.from }}
  ingress:
    - ports:
        - port: 10788
      from:
        {{- toYaml . | nindent 8 }}
  {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
