"""Reads the date on which each model version retires."""

from datetime import datetime

from ptu_collectors.azure.accounts import subscription_items
from ptu_collectors.azure.connection import Azure
from ptu_collectors.azure.spelling import parse_optional_time, required
from ptu_collectors.errors import attempt
from ptu_domain.resources import Retirement


def list_retirements(azure: Azure, subscription_id: str, location: str) -> list[Retirement]:
    """Return a retirement for each model version and SKU that has a date. The SKU's date overrides the model's."""
    dates: dict[tuple[str, str, str], datetime] = {}
    with attempt(f"list the models in {location}", scope=f"/subscriptions/{subscription_id}"):
        for item in subscription_items(azure.cognitive_services(subscription_id).models.list(location)):
            model = required(item.model)
            model_date = parse_optional_time(model.deprecation.inference) if model.deprecation else None
            for sku in model.skus or ():
                if date := parse_optional_time(sku.deprecation_date) or model_date:
                    # Azure lists a model once for each kind of account, so keep the earliest date.
                    key = required(model.name).lower(), model.version or "", required(sku.name)
                    dates[key] = min(date, dates.get(key, date))
    return [
        Retirement(location=location, model=name, model_version=version, sku=sku_name, retires_at=date)
        for (name, version, sku_name), date in dates.items()
    ]
