# For Sooner on the same machine. The rules count on the job's name.
rule_files: [rules.yml]

scrape_configs:
  - job_name: sooner
    scrape_interval: 30s
    authorization:
      # It holds SOONER_METRICS_KEY.
      credentials_file: sooner_metrics_key
    static_configs:
      - targets: ["127.0.0.1:8000"]
