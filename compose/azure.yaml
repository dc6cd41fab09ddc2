# Your own estate in place of the demo's: docker compose --file compose.yaml --file compose/azure.yaml up --build
name: ptu-agent

services:
  agent:
    command: [run]
    env_file: azure.env

  # An empty history, so that the demo's figures do not mix with real ones.
  history:
    entrypoint: [sh, -c, "echo '# EOF' > history.om"]
