global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  - job_name: tokwire
    static_configs:
      - targets: ["tokwire:8411"]
  # The engine's own metrics, which the dashboard shows beside the wire's.
  - job_name: vllm
    static_configs:
      - targets: ["vllm:8000"]
