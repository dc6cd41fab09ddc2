apiVersion: 1
providers:
  - name: ptu-agent
    folder: Provisioned throughput
    type: file
    options:
      path: /etc/grafana/dashboards
