"""Derives wakeful/models/rates/ from genai-prices, which is too slow to import at run time."""

import json
from dataclasses import fields
from typing import Any

from genai_prices.data import providers
from genai_prices.types import ConditionalPrice, ModelInfo, ModelPrice, StartDateConstraint, TieredPrices

from wakeful.models.prices import RATES

SOURCES = {
    "openai": "openai",
    "anthropic": "anthropic",
    "google": "google",
    "openrouter": "openrouter",
    "bedrock": "aws",
}
RATE_NAMES = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok")


def clause(match: Any) -> Any:
    kind = fields(match)[0].name
    value = getattr(match, kind)
    if kind in ("or_", "and_"):
        return [kind.rstrip("_"), *map(clause, value)]
    if kind == "equals":
        return value.lower()
    return [kind, value if kind == "regex" else value.lower()]


def rate_above(rate: Any, tokens: int) -> float | None:
    if isinstance(rate, TieredPrices):
        rate = [rate.base, *(tier.price for tier in rate.tiers if tier.start <= tokens)][-1]
    return None if rate is None else float(rate)


def tiers(price: ModelPrice, *, free: bool) -> list[Any]:
    """Empty for a model that is not priced by the token. A missing price must never read as zero."""
    rates = [getattr(price, name, None) for name in RATE_NAMES]
    if rates[0] is None or rates[1] is None:
        return [[0, [0, 0, None, None]]] if free else []
    starts = {0, *(tier.start for rate in rates if isinstance(rate, TieredPrices) for tier in rate.tiers)}
    return [[start, [rate_above(rate, start) for rate in rates]] for start in sorted(starts)]


def row(model: ModelInfo) -> list[Any]:
    free = model.id.endswith(":free")
    prices = [ConditionalPrice(prices=model.prices)] if isinstance(model.prices, ModelPrice) else model.prices
    periods = []
    for each in prices:
        if not isinstance(since := each.constraint, StartDateConstraint | None):
            raise SystemExit(f"{model.id} has a kind of price that the table cannot hold: {since}")
        start = since.start_date.isoformat() if since else ""
        periods.append([start, tiers(each.prices, free=free)])
    return [model.id, clause(model.match), model.context_window, periods]


def tables() -> dict[str, str]:
    """The text of each file, by its name."""
    models = {provider.id: provider.models for provider in providers}
    lines = {
        name: (json.dumps(row(model), separators=(",", ":")) for model in models[source])
        for name, source in SOURCES.items()
    }
    return {f"{name}.json": "[\n" + ",\n".join(rows) + "\n]\n" for name, rows in lines.items()}


if __name__ == "__main__":
    for name, text in tables().items():
        (RATES / name).write_text(text)
