rule_files: [alerts.yml]

scrape_configs:
  # The rules expect this job name.
  - job_name: senod
    scrape_interval: 30s
    static_configs:
      - targets: ["127.0.0.1:8112"]
    # With http.tls:
    # scheme: https
    # tls_config: { ca_file: senod.pem }
