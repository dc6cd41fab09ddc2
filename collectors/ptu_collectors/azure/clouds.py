"""The API endpoints of each Azure cloud."""

from msgspec import Struct


class Endpoints(Struct, frozen=True):
    """The address of each API, and the token scope that it requires. The defaults are for the public cloud."""

    resource_manager: str = "https://management.azure.com"
    metrics: str = "https://{region}.metrics.monitor.azure.com"
    prices: str = "https://prices.azure.com/api/retail/prices"
    logs: str = "https://api.loganalytics.io"
    resource_manager_scope: str = "https://management.azure.com/.default"
    metrics_scope: str = "https://metrics.monitor.azure.com/.default"
    logs_scope: str = "https://api.loganalytics.io/.default"
    authority: str = "login.microsoftonline.com"
    allowed_reads_per_second: float = 25  # Resource Manager's limit for one subscription and principal


CLOUDS = {
    "public": Endpoints(),
    "usgov": Endpoints(
        resource_manager="https://management.usgovcloudapi.net",
        metrics="https://{region}.metrics.monitor.azure.us",
        logs="https://api.loganalytics.us",
        resource_manager_scope="https://management.core.usgovcloudapi.net/.default",
        metrics_scope="https://metrics.monitor.azure.us/.default",
        logs_scope="https://api.loganalytics.us/.default",
        authority="login.microsoftonline.us",
        allowed_reads_per_second=12_000 / 3600,
    ),
    "china": Endpoints(
        resource_manager="https://management.chinacloudapi.cn",
        metrics="https://{region}.metrics.monitor.azure.cn",
        logs="https://api.loganalytics.azure.cn",
        resource_manager_scope="https://management.chinacloudapi.cn/.default",
        metrics_scope="https://metrics.monitor.azure.cn/.default",
        logs_scope="https://api.loganalytics.azure.cn/.default",
        authority="login.chinacloudapi.cn",
        allowed_reads_per_second=12_000 / 3600,
    ),
}
