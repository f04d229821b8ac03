"""Every record against real TensorFlow. `--examples N` sets the number of draws."""

from hypothesis import Phase, given, note, settings
from hypothesis import strategies as st

from tests.harness import Draw
from tests.harness.oracle import check
from tests.suites.parameters import each_record


@each_record()
def test_agrees_with_tensorflow(record, pytestconfig):
    valid = []

    @settings(max_examples=pytestconfig.getoption("examples"), phases=[Phase.generate, Phase.shrink])
    @given(st.data())
    def agrees(data):
        # Straight from the engine: `data.draw` costs as much per integer as a small op does.
        call = record.draw(Draw(data.conjecture_data.draw_integer))
        note(f"{record.name}: {call}")
        valid.append(check(record, call))

    agrees()
    if record.sample:
        assert check(record, record.sample(5)), "TensorFlow refuses the sample"
    assert any(valid), "the record draws only calls that TensorFlow refuses"
