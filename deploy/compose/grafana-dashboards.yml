apiVersion: 1
providers:
  - name: tokwire
    type: file
    options:
      path: /etc/grafana/dashboards
