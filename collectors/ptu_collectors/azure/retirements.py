"""When each model version stops serving."""

from datetime import datetime

from ptu_collectors.azure.accounts import subscription_items
from ptu_collectors.azure.connection import Azure
from ptu_collectors.azure.spelling import parse_optional_time, required
from ptu_collectors.errors import attempt
from ptu_domain.resources import Retirement


def list_retirements(azure: Azure, subscription_id: str, location: str) -> list[Retirement]:
    """One for each model version and SKU with a date: the SKU's own, or else the model's."""
    dates: dict[tuple[str, str, str], datetime] = {}
    with attempt(f"list the models in {location}", scope=f"/subscriptions/{subscription_id}"):
        for found in subscription_items(azure.cognitive_services(subscription_id).models.list(location)):
            model = required(found.model)
            model_date = parse_optional_time(model.deprecation.inference) if model.deprecation else None
            for sku in model.skus or ():
                if date := parse_optional_time(sku.deprecation_date) or model_date:
                    # A model is listed once for each kind of account.
                    key = required(model.name).lower(), model.version or "", required(sku.name)
                    dates[key] = min(date, dates.get(key, date))
    return [Retirement(location, *key, date) for key, date in dates.items()]
