import pytest

from ptu_simulator.estate import PriceChange


def rows(cloud, condition, region="swedencentral"):
    query = {"$filter": f"armRegionName eq '{region}' and ({condition})"}
    return cloud.call("/api/retail/prices", query, headers={}).json()["Items"]


@pytest.mark.parametrize(
    ("meter", "unit", "price"),
    [
        ("5.6 luna ShortCo Inp Std Gl 1M Tokens", "1M", 0.2),
        ("5.6 luna LongCo Opt Std Gl 1M Tokens", "1M", 1.8),
        ("5.6 terra ShortCo Cd Wr Std DZ 1M Tokens", "1M", 2.75),
        ("6.1-sol ShortCo Opt Std DZ 1M Tokens", "1M", 12),
        ("GPT 5.2 Batch opt Gl 1M Tokens", "1M", 7),
        ("5.4 mini inp Gl 1M Tokens", "1M", 0.75),
        ("gpt 4.1 Inp regnl Tokens", "1K", 0.00242),
        ("4.1 pp inp Gl Tokens", "1K", 0.0035),
    ],
)
def test_token_meters_have_azures_spelling_unit_and_price(azure, meter, unit, price):
    (row,) = rows(azure(), f"meterName eq '{meter}'")
    assert (row["unitOfMeasure"], row["retailPrice"]) == (unit, price)


def test_a_reservation_row_says_per_hour_but_prices_the_term(azure):
    found = rows(azure(), "priceType eq 'Reservation' and contains(skuName, 'Regional')")
    assert [(row["reservationTerm"], row["unitOfMeasure"], row["retailPrice"]) for row in found] == [
        ("1 Month", "1/Hour", 338),
        ("1 Year", "1/Hour", 3444),
    ]


def test_a_new_price_appears_beside_the_old_one_once_it_is_in_force(azure):
    cloud, meter = azure(), "meterName eq 'GPT 5.2 opt Gl 1M Tokens'"
    cloud.estate.price_changes.append(PriceChange(cloud.now + 1, "gpt-5.2", 0.5))
    assert [row["retailPrice"] for row in rows(cloud, meter)] == [14]
    cloud.now += 1
    dated = {row["effectiveStartDate"][:10]: row["retailPrice"] for row in rows(cloud, meter)}
    assert dated == {"2026-09-01": 14, "2027-01-06": 7}


def test_filter_values_are_case_sensitive_and_bad_filters_are_refused(azure):
    cloud = azure()
    assert rows(cloud, "serviceName eq 'foundry models' or endswith(meterName, 'tokens')") == []
    assert cloud.call("/api/retail/prices", {"$filter": "type eq 'Reservation'"}).status_code == 400


def test_the_next_page_keeps_the_filter(azure):
    cloud = azure()
    cloud.estate.limits.price_page_size = 4
    first = cloud.call("/api/retail/prices", {"$filter": "armRegionName eq 'eastus' and priceType eq 'Reservation'"})
    second = cloud.session.get(first.json()["NextPageLink"]).json()
    assert (first.json()["Count"], second["Count"], second["NextPageLink"]) == (4, 2, None)
