import pytest

from wtsne_dask.kernels import transport


@pytest.fixture
def solved_pairs(monkeypatch):
    """The number of pairs in each call of the exact solver."""
    calls, solve = [], transport.solve_pairs

    def counting(packed, first, second, p):
        calls.append(len(first))
        return solve(packed, first, second, p)

    monkeypatch.setattr(transport, "solve_pairs", counting)
    return calls
