"""Reads list prices from the Retail Prices API, which needs no sign-in."""

from datetime import datetime

import msgspec
from msgspec import Struct, field

from ptu_collectors.azure.connection import Azure, query_string
from ptu_collectors.azure.pipeline.guard import Api
from ptu_collectors.azure.pipeline.paging import follow
from ptu_collectors.azure.spelling import location_name, parse_optional_time, parse_time
from ptu_collectors.errors import attempt

_GLOBAL_PTU_SKU = "Provisioned Managed Global"


class RetailRow(Struct, frozen=True):
    """A row of the Retail Prices API, in US dollars."""

    product_name: str
    meter_name: str
    location: str
    price: float
    unit_of_measure: str
    effective_from: datetime
    effective_until: datetime | None = None
    price_type: str = "Consumption"
    reservation_term: str | None = None
    tier_minimum_units: float = 0


class _Item(Struct, rename="camel", gc=False):
    product_name: str
    meter_name: str
    arm_region_name: str
    retail_price: float
    unit_of_measure: str
    effective_start_date: str
    price_type: str = field(name="type")
    currency_code: str = "USD"
    effective_end_date: str | None = None
    reservation_term: str | None = None
    tier_minimum_units: float = 0


class _Page(Struct, rename="pascal"):
    items: list[_Item]
    next_page_link: str | None = None


def list_retail_rows(azure: Azure, location: str) -> list[RetailRow]:
    """Return the Foundry price rows of a region.

    If the region has no row for Global reservations, add those of the other regions. They keep their own locations.
    """
    with attempt(f"read the list prices for {location}"):
        region = location.replace("'", "''")
        rows = _fetch_rows(azure, f"armRegionName eq '{region}'")
        if not any(map(_is_global_reservation, rows)):
            elsewhere = _fetch_rows(azure, f"priceType eq 'Reservation' and skuName eq '{_GLOBAL_PTU_SKU}'")
            rows += filter(_is_global_reservation, elsewhere)
        return rows


def _is_global_reservation(row: RetailRow) -> bool:
    return row.price_type == "Reservation" and row.meter_name.startswith(_GLOBAL_PTU_SKU)


def _fetch_rows(azure: Azure, condition: str) -> list[RetailRow]:
    def read_page(url: str) -> tuple[str | None, list[RetailRow]]:
        page = msgspec.json.decode(azure.get(Api.PRICES, url), type=_Page)
        return page.next_page_link or None, [_parse_row(item) for item in page.items if item.currency_code == "USD"]

    parameters = {"api-version": "2023-01-01-preview", "$filter": f"serviceName eq 'Foundry Models' and {condition}"}
    return follow(f"{azure.endpoints.prices}?{query_string(parameters)}", read_page)


def _parse_row(item: _Item) -> RetailRow:
    return RetailRow(
        product_name=item.product_name,
        meter_name=item.meter_name,
        location=location_name(item.arm_region_name),
        price=item.retail_price,
        unit_of_measure=item.unit_of_measure,
        effective_from=parse_time(item.effective_start_date),
        effective_until=parse_optional_time(item.effective_end_date),
        price_type=item.price_type,
        reservation_term=item.reservation_term,
        tier_minimum_units=item.tier_minimum_units,
    )
