# Scrapes the coordinator and every agent. Run Prometheus where it can reach the overlay: in the cluster, or on one of its hosts.
#
#   drover access create prometheus --role viewer --ttl 0s >drover-token
#   cp /var/lib/drover-coordinator/ca.crt drover-ca.crt
global:
  scrape_interval: 30s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: drover-coordinator
    scheme: https
    authorization: {credentials_file: drover-token}
    tls_config: {ca_file: drover-ca.crt}
    static_configs:
      - targets: ["drover.example.com:7443"] # list every member
  - job_name: drover-agent
    http_sd_configs:
      - url: https://drover.example.com:7443/v1/prometheus/targets
        authorization: {type: Bearer, credentials_file: drover-token}
        tls_config: {ca_file: drover-ca.crt}
        refresh_interval: 30s
