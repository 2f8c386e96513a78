groups:
  - name: drover
    rules:
      - alert: DroverNoLeader
        expr: absent(drover_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No coordinator leads, so no machine is bought or removed.
      - alert: DroverCannotSeeCluster
        expr: drover_cluster_visible == 0 and drover_leader == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The leader cannot watch Kubernetes. `drover status` says why.
      - alert: DroverPodsGetNoMachine
        expr: drover_unplaceable_pods > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Nothing can be bought for some pending pods. `drover status` says why.
      - alert: DroverFleetFailing
        expr: max_over_time(drover_fleet_failed[20m]) == 1
        for: 25m
        labels: {severity: warning}
        annotations:
          summary: New machines of Fleet {{ $labels.fleet }} keep failing.
      - alert: DroverFleetAtLimit
        expr: drover_fleet_machines >= drover_fleet_machine_limit and drover_fleet_machine_limit > 0 and on () drover_unplaceable_pods > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Fleet {{ $labels.fleet }} is at its limit while pods wait.
      - alert: DroverAgentsDisconnected
        expr: drover_disconnected_agents > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Some agents do not reach the coordinator.
      - alert: DroverOverlayDown
        expr: drover_overlay_up == 0 or up{job="drover-agent"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Machine {{ $labels.node }} cannot be reached over the overlay. See `drover network`.
      - alert: DroverDiskAlmostFull
        expr: node_filesystem_avail_bytes{job="drover-agent", mountpoint="/"} / node_filesystem_size_bytes < 0.12
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The disk of {{ $labels.node }} is almost full, and the kubelet evicts pods at 10%.
