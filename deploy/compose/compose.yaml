# Two simulated engines, traffic, tokwire, Prometheus and Grafana:
#
#   docker compose -f deploy/compose/compose.yaml up --build
#
# Grafana is on http://127.0.0.1:3000, the live page on :8411 and Prometheus on :9090.
name: tokwire

x-tokwire: &tokwire
  build:
    context: ../..
    dockerfile: deploy/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  vllm:
    <<: *tokwire
    command: [sim, --engine=vllm, "--listen=:8000", --ttft=80ms, --prefill=1ms, --hidden=4, --prefix-cache]

  # This one misreports its decode time whenever an answer ends in stop.
  strata:
    <<: *tokwire
    command: [sim, --engine=strata, "--listen=:8000", --ttft=250ms, --pace=30ms, --fault=last-step]

  tokwire:
    <<: *tokwire
    command:
      - serve
      - --upstream=vllm=vllm:8000
      - --listen=:8410
      - --upstream=strata=strata:8000
      - --listen=:8420
      - --drain-timeout=20s
      - --web.external-url=http://127.0.0.1:8411
    volumes: ["history:/state"]
    stop_grace_period: 30s
    depends_on: [vllm, strata]
    ports: ["127.0.0.1:8410:8410", "127.0.0.1:8420:8420", "127.0.0.1:8411:8411"]

  traffic:
    image: curlimages/curl:8.14.1
    init: true
    entrypoint: [sh, /traffic.sh]
    command: ["http://tokwire:8410", "http://tokwire:8420"]
    volumes: ["./traffic.sh:/traffic.sh:ro"]
    depends_on: [tokwire]

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../helm/tokwire/files/rules.yml:/etc/prometheus/rules.yml:ro
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/tokwire.json
    volumes:
      - ./grafana-datasources.yml:/etc/grafana/provisioning/datasources/tokwire.yml:ro
      - ./grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/tokwire.yml:ro
      - ../helm/tokwire/files/dashboard.json:/etc/grafana/dashboards/tokwire.json:ro
    depends_on: [prometheus]
    ports: ["127.0.0.1:3000:3000"]

volumes:
  history:
