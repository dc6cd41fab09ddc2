"""The commands and their options are public: a renamed parameter must not rename an option."""

import pytest
from typer.main import get_command

from ptu_agent.cli.main import app

RELEASED = {
    "demo": "--config --once",
    "run": "--config --once",
    "check": "--bundle --config",
    "status": "--all --config --demo --format --window",
    "report": "--config --demo --format --output --send --week",
    "size": (
        "--cache-rate --cache-write-rate --config --deployment-type --format --image-input-tokens --input-tokens "
        "--location --model --output-tokens --rpm"
    ),
    "plan": (
        "--cache-rate --column --compare-model --config --date-order --deadline-hours --decimal --deferrable "
        "--deployment --deployment-type --empty-as --format --from --growth --interval --location --model "
        "--model-version --output --peak-percentile --sheet --start --time-unit --time-zone --until"
    ),
    "export": "--config --demo --job --output --span --step --until",
}


@pytest.mark.parametrize("command", RELEASED)
def test_every_released_option_is_still_there(command):
    options = {name for parameter in get_command(app).commands[command].params for name in parameter.opts}
    assert set(RELEASED[command].split()) <= options
