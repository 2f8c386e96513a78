# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
tests:
  - name: a Fleet at its limit alerts only while pods wait, and an unlimited one never
    interval: 1m
    input_series:
      - {series: 'drover_fleet_machines{fleet="full"}', values: 3x60}
      - {series: 'drover_fleet_machine_limit{fleet="full"}', values: 3x60}
      - {series: 'drover_fleet_machines{fleet="open"}', values: 3x60}
      - {series: 'drover_fleet_machine_limit{fleet="open"}', values: -1x60}
      - {series: drover_unplaceable_pods, values: 0+0x30 2+0x30}
    alert_rule_test:
      - {eval_time: 25m, alertname: DroverFleetAtLimit}
      - eval_time: 55m
        alertname: DroverFleetAtLimit
        exp_alerts:
          - exp_labels: {severity: warning, fleet: full}
            exp_annotations: {summary: Fleet full is at its limit while pods wait.}
  - name: a follower alone is no leader
    interval: 1m
    input_series:
      - {series: 'drover_leader{instance="a"}', values: 1+0x5 0+0x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: DroverNoLeader}
      - eval_time: 12m
        alertname: DroverNoLeader
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No coordinator leads, so no machine is bought or removed."}
