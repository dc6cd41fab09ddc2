# Run with `promtool test rules`. tests/rules/cases.yml has further cases, restarts and missing data among them.
rule_files: [../cost.rules.yml]

tests:
  - name: It starts at 1%, holds up to 2%, and is the only page until traffic returns
    interval: 1m
    input_series:
      - series: ptu_deployment_utilization_ratio{subscription_id="s1",resource_group="rg",account="ai",deployment="chat",window="7d",pod="a"}
        values: 0+0x59 0.015+0x119 0.03+0x60
      - series: ptu_deployment_target_ratio{subscription_id="s1",resource_group="rg",account="ai",deployment="chat",window="7d",pod="a"}
        values: 0.8+0x240
      - series: ptu_deployment_hourly_units{subscription_id="s1",resource_group="rg",account="ai",deployment="chat",pod="a"}
        values: 25+0x240
      - series: ptu_deployment_cost_per_day{subscription_id="s1",resource_group="rg",account="ai",deployment="chat",currency="USD",pod="a"}
        values: 600+0x240
      - series: ptu_deployment_loss{subscription_id="s1",resource_group="rg",account="ai",deployment="chat",window="7d",currency="USD",pod="a"}
        values: 4200+0x240
      - series: ptu_threshold_idle_ratio{pod="a"}
        values: 0.01+0x240
      - series: ptu_deployment_coverage_ratio{subscription_id="s1",resource_group="rg",account="ai",deployment="chat",window="7d",pod="a"}
        values: 1+0x240
      - series: ptu_deployment_provisioned_timestamp_seconds{subscription_id="s1",resource_group="rg",account="ai",deployment="chat",pod="a"}
        values: -2592000+0x240
      - series: ptu_threshold_min_daily_loss{pod="a"}
        values: 50+0x240
      - series: ptu_threshold_min_coverage_ratio{pod="a"}
        values: 0.9+0x240
      - series: ptu_threshold_ramp_up_seconds{pod="a"}
        values: 604800+0x240
    alert_rule_test:
      - {eval_time: 29m, alertname: PTUIdleOnHourlyBilling, exp_alerts: []}
      - eval_time: 30m
        alertname: PTUIdleOnHourlyBilling
        exp_alerts: &idle
          - exp_labels: {severity: page, subscription_id: s1, resource_group: rg, account: ai, deployment: chat, currency: USD}
            exp_annotations:
              summary: A provisioned deployment sits idle on hourly billing.
              description: >-
                ai/chat has been idle for 7 days and costs 600 USD a day, with 25 PTUs billed by the hour.
                Delete it, or mark it as a standby if it is one.
              runbook_url: docs/runbooks.md#ptuidleonhourlybilling
      - {eval_time: 209m, alertname: PTUIdleOnHourlyBilling, exp_alerts: *idle}
      - {eval_time: 209m, alertname: PTUSustainedUnderUtilization, exp_alerts: []}
      - {eval_time: 210m, alertname: PTUIdleOnHourlyBilling, exp_alerts: []}
