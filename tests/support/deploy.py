"""Helpers for the tests of the chart, the image and the installed package."""

import subprocess

import yaml

from tests.support.paths import ROOT
from tests.support.tools import tool

CHART = ROOT / "helm" / "ptu-agent"
HELMS = ["helm3", "helm4"]
EXAMPLES = {path.name.removesuffix("-values.yaml"): path for path in sorted((CHART / "ci").glob("*-values.yaml"))}


def run(*command, succeeds=True, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False, **options)
    assert (result.returncode == 0) == succeeds, result.stdout[-2000:] + result.stderr[-4000:]
    return result


def clone_head(folder):
    """What is committed, as a user would get it."""
    run(tool("git"), "clone", "--quiet", ROOT, folder)
    return folder


def render(*options, helm="helm4", chart=CHART):
    """The objects of a release named ptu-agent, as lists by kind."""
    text = run(tool("helm", helm), "template", "ptu-agent", chart, "--namespace", "finops", *options).stdout
    objects = {}
    for item in filter(None, yaml.load_all(text, yaml.CSafeLoader)):
        objects.setdefault(item["kind"], []).append(item)
    return objects


def assert_is_the_demo_page(page):
    for name in ("ptu_deployment_utilization_ratio", "ptu_deployment_break_even_ratio", "ptu_deployment_cost"):
        assert f"\n{name}{{" in page
    assert 'ptu_collector_success{collector="metrics"} 1' in page
