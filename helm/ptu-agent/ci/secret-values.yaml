# A service principal, with a volume and a service account made elsewhere.
image:
  digest: sha256:0000000000000000000000000000000000000000000000000000000000000000
azure: {existingSecret: azure}
config:
  reservations: []
persistence: {existingClaim: history}
serviceAccount: {create: false, name: monitoring}
serviceMonitor: {enabled: true}
networkPolicy: {enabled: true}
