global:
  scrape_interval: 1m
  evaluation_interval: 1m

rule_files:
  - /etc/prometheus/rules/*.rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  - job_name: ptu-agent
    # Shorter than the agent needs, so that the demo's first figures come soon.
    scrape_interval: 15s
    authorization:
      credentials_file: /agent/server-token
    static_configs:
      - targets: [agent:10788]
