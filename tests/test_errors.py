import pickle

import pytest

from wtsne_dask.errors import InputError, in_flags


@pytest.mark.parametrize(
    ("written", "python"),
    [
        ("Lower --min-samples.", "Lower min_samples=."),
        (
            "Use --method gaussian, or --max-samples 5000.",
            "Use method='gaussian', or max_samples=5000.",
        ),
        ("Give --lambda 0.5 or --shrink to it.", "Give lam=0.5 or shrink=True to it."),
        ("Add --where 'a != --b'.", "Add where='a != --b'."),
        (
            "The unit's id is '--unit'. Set --unit to it.",
            "The unit's id is '--unit'. Set unit= to it.",
        ),
        ("Give --encoding if you know it.", "Give encoding= if you know it."),
        ("See `wtsne run --help`.", "See `wtsne run --help`."),
    ],
)
def test_python_gets_keywords_and_the_command_line_flags(written, python):
    error = pickle.loads(pickle.dumps(InputError(written)))
    assert (str(error), in_flags(error)) == (python, written)
