"""Asking the doctor, and reading its answer."""

from support.harness import run_json


def diagnose(*arguments, **options):
    return run_json("doctor", *arguments, status=None, **options)


def of_text(text, *arguments, **options):
    return diagnose("-", *arguments, stdin=text, **options)


def ids(answer, severity="fault"):
    return [one["id"] for one in answer["findings"] if one["severity"] == severity]


def all_ids(answer):
    """With advice and consequences."""
    return [one["id"] for root in answer["findings"] for one in (root, *root["consequences"])]


def first_cause(answer):
    return (ids(answer) or ["none"])[0]


def commands(finding):
    return [line for line in finding["fix"].splitlines() if not line.startswith("#")]
