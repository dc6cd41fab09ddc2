# Run with `promtool test rules`. tests/rules/cases.yml has further cases, restarts and missing data among them.
rule_files: [../service.rules.yml]

tests:
  - name: An hour of 429s pages once, and does not come back as a ticket
    interval: 1m
    input_series:
      # From minute 0 to 59, 100 of the 500 requests of each minute are refused.
      - series: ptu_deployment_throttled_requests{subscription_id="s1",resource_group="rg",account="ai",deployment="chat",window="1h",pod="a"}
        values: 100+100x59 5900-100x59 0+0x180
      - series: ptu_deployment_throttled_seconds{subscription_id="s1",resource_group="rg",account="ai",deployment="chat",window="1h",pod="a"}
        values: 60+60x59 3540-60x59 0+0x180
      - series: ptu_deployment_requests{subscription_id="s1",resource_group="rg",account="ai",deployment="chat",window="1h",pod="a"}
        values: 30000+0x300
      - series: ptu_deployment_throttled_requests{subscription_id="s1",resource_group="rg",account="ai",deployment="chat",window="1d",pod="a"}
        values: 100+100x59 6000+0x240
      - series: ptu_deployment_spillover_enabled{subscription_id="s1",resource_group="rg",account="ai",deployment="chat",pod="a"}
        values: 0+0x300
      - series: ptu_deployment_units{subscription_id="s1",resource_group="rg",account="ai",deployment="chat",pod="a"}
        values: 30+0x300
      - series: ptu_deployment_hourly_units{subscription_id="s1",resource_group="rg",account="ai",deployment="chat",pod="a"}
        values: 0+0x300
      - series: ptu_deployment_cost_per_day{subscription_id="s1",resource_group="rg",account="ai",deployment="chat",currency="USD",pod="a"}
        values: 218+0x300
      - series: ptu_threshold_throttled_ratio{pod="a"}
        values: 0.01+0x300
      - series: ptu_threshold_throttled_time_seconds{pod="a"}
        values: 1200+0x300
      - series: ptu_threshold_daily_throttled_requests{pod="a"}
        values: 500+0x300
    alert_rule_test:
      - {eval_time: 33m, alertname: PTUSustainedThrottling, exp_alerts: []}
      - eval_time: 34m
        alertname: PTUSustainedThrottling
        exp_alerts:
          - exp_labels: {severity: page, subscription_id: s1, resource_group: rg, account: ai, deployment: chat}
            exp_annotations:
              summary: A provisioned deployment with no spillover keeps refusing requests.
              description: >-
                ai/chat answered 429 to 11.67% of its requests in the last hour. It costs 218 USD a day.
                Turn on spillover to a standard deployment, or add PTUs.
              runbook_url: docs/runbooks.md#ptusustainedthrottling
      - {eval_time: 90m, alertname: PTURequestsThrottled, exp_alerts: []}
      - {eval_time: 160m, alertname: PTUSustainedThrottling, exp_alerts: []}
      - {eval_time: 300m, alertname: PTURequestsThrottled, exp_alerts: []}
