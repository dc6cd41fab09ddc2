apiVersion: v1
kind: Service
metadata:
  {{- include "ptu-agent.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    {{- include "ptu-agent.selectorLabels" . | nindent 4 }}
  ports:
    - name: web
      port: {{ .Values.service.port }}
      targetPort: web
      appProtocol: {{ include "ptu-agent.scheme" . }}
