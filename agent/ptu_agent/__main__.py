"""`python -m ptu_agent`."""

from ptu_agent.cli.main import main

main()
