"""`ptu-agent size`: Microsoft's sizing formula, with prices."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from ptu_agent.cli.options import ConfigOption, TextOrJson
from ptu_agent.errors import UserError

_LARGEST_COUNT = 1e9


def size(
    model: Annotated[str, typer.Option(help="The model's name, such as gpt-5.2.")],
    rpm: Annotated[float, typer.Option(help="Requests a minute.")],
    input_tokens: Annotated[float, typer.Option(help="Input tokens in a request, cached ones included.")],
    output_tokens: Annotated[float, typer.Option(help="Output tokens in a request, reasoning included.")],
    cache_rate: Annotated[float, typer.Option(help="The share of input read from the cache, from 0 to 1.")] = 0,
    cache_write_rate: Annotated[float, typer.Option(help="The share of input written to the cache.")] = 0,
    image_input_tokens: Annotated[
        float, typer.Option(help="For image models: image tokens in a request, beside the text in --input-tokens.")
    ] = 0,
    deployment_type: Annotated[str, typer.Option(help="global, data-zone, regional, or Azure's SKU name.")] = "global",
    location: Annotated[str, typer.Option(help="The Azure region. Without it, US prices apply.")] = "",
    output_format: Annotated[TextOrJson, typer.Option("--format", case_sensitive=False)] = TextOrJson.TEXT,
    config: ConfigOption = None,
) -> None:
    """Work out the PTUs for a steady load, and their cost and break-even on each term."""
    from ptu_agent.analysis.estimate import Workload, estimate
    from ptu_agent.config.offline import load_price_book
    from ptu_agent.periods import to_minute
    from ptu_agent.pricing.names import parse_deployment_type, squeezed
    from ptu_agent.views.size import size_json, size_text

    _check_counts(rpm, input_tokens, output_tokens, image_input_tokens)
    _check_rates(cache_rate, cache_write_rate)
    try:
        kind = parse_deployment_type(deployment_type)
    except ValueError as error:
        raise UserError(f"--deployment-type: {error}.") from error

    workload = Workload(rpm, input_tokens, output_tokens, cache_rate, cache_write_rate, image_input_tokens)
    result = estimate(load_price_book(config), model, kind, squeezed(location), workload, to_minute(datetime.now(UTC)))
    typer.echo(size_json(result) if output_format is TextOrJson.JSON else size_text(result))


def _check_counts(rpm: float, input_tokens: float, output_tokens: float, image_input_tokens: float) -> None:
    tokens = {
        "--input-tokens": input_tokens,
        "--output-tokens": output_tokens,
        "--image-input-tokens": image_input_tokens,
    }
    for option, value in ({"--rpm": rpm} | tokens).items():
        if not 0 <= value <= _LARGEST_COUNT:
            raise UserError(f"{option} is {value:g}: give a number from 0 to {_LARGEST_COUNT:,.0f}.")
    if not (rpm and any(tokens.values())):
        raise UserError("There is no load to size: give --rpm, and --input-tokens or --output-tokens, above 0.")


def _check_rates(cache_rate: float, cache_write_rate: float) -> None:
    for option, rate in (("--cache-rate", cache_rate), ("--cache-write-rate", cache_write_rate)):
        if not 0 <= rate <= 1:
            example = rate if 1 < rate <= 100 else 50
            raise UserError(
                f"{option} is {rate:g}: give a fraction from 0 to 1, such as {example / 100:g} for {example:g}%."
            )
    if round(cache_rate + cache_write_rate, 9) > 1:
        raise UserError("--cache-rate and --cache-write-rate are shares of the same input: together at most 1.")
