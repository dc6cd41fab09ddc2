# Workload identity, with every optional part on.
image:
  repository: registry.example.com/ptu-agent
  tag: 20270102
imagePullSecrets: [{name: registry}]
azure:
  workloadIdentity:
    clientId: 11111111-1111-1111-1111-111111111111
    tenantId: 22222222-2222-2222-2222-222222222222
config:
  backfill: 60d
  tags: [team, "{{ not a template }}"]
  reservations:
    - {id: main, deployment_type: global, units: 2000000, term: P1Y, start: 2026-07-01, price: 12345678.5}
server:
  token: {existingSecret: ptu-agent-token, key: bearer}
  tls: {existingSecret: ptu-agent-tls}
persistence: {storageClass: managed-csi, size: 32Gi}
service: {port: 443, annotations: {team: platform}}
serviceAccount: {annotations: {team: platform}}
serviceMonitor:
  enabled: true
  labels: {release: prometheus}
  relabelings: [{targetLabel: tenant, replacement: main}]
  metricRelabelings: [{action: labeldrop, regex: endpoint}]
prometheusRule: {enabled: true, labels: {release: prometheus}}
dashboards: {enabled: true, annotations: {grafana_folder: PTU}}
networkPolicy:
  enabled: true
  from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  egress: [{ports: [{port: 53, protocol: UDP}, {port: 53}, {port: 443}]}]
extraEnv: [{name: PTU_AGENT_LOG_LEVEL, value: debug}]
extraEnvFrom: [{secretRef: {name: proxy}}]
extraVolumes: [{name: delivery, secret: {secretName: delivery}}]
extraVolumeMounts: [{name: delivery, mountPath: /etc/delivery, readOnly: true}]
podAnnotations: {team: platform}
podLabels: {team: platform}
tolerations: [{key: CriticalAddonsOnly, operator: Exists}]
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: agentpool, operator: In, values: [system]}]}]
