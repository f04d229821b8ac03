"""Running a test once for each record."""

import pytest

from tests.harness import records


def each_record(suite=None):
    """Parametrize `record` over all records, or over those with a sample for `suite`."""
    chosen = [each for each in records() if suite is None or each.applies(suite)]
    return pytest.mark.parametrize(
        "record",
        [
            pytest.param(each, id=each.id, marks=[pytest.mark.routes] if each.routes else [])
            for each in chosen
        ],
    )
