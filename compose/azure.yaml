# Your own estate in place of the demo's: docker compose --file compose.yaml --file compose/azure.yaml up --build
name: ptu-agent

services:
  agent:
    command: [run]
    env_file: azure.env

  # An empty history, so that the demo's figures do not mix with real ones.
  history:
    entrypoint: [sh, -c, "echo '# EOF' > history.om"]

  # These two ask for no sign-in, and let a script from any web site read their answers. Even on loopback, a page
  # open in your browser could read the spend from them.
  prometheus:
    ports: !reset []
  alertmanager:
    ports: !reset []

  # Grafana answers to no other name, so a web page cannot reach it through a name of its own.
  grafana:
    environment:
      GF_SERVER_DOMAIN: 127.0.0.1
      GF_SERVER_ENFORCE_DOMAIN: "true"
