import numpy as np
import pytest
from scipy.spatial.distance import cdist

import wtsne_dask as wt
from tests import oracles
from tests.support import random_clouds, units_from


@pytest.mark.parametrize("p", [1, 2])
def test_plan_and_potentials_certify_each_other(p):
    clouds, rng = random_clouds(3), np.random.default_rng(0)
    weights = [rng.random(len(cloud)) for cloud in clouds]
    found = wt.transport_plan(units_from(clouds, weights), "u0002", "u0000", p=p)
    a, b = (weights[i] / weights[i].sum() for i in (2, 0))
    f, g, plan = (found[name].values for name in ("source_potential", "target_potential", "plan"))
    cost = cdist(clouds[2], clouds[0]) ** p
    np.testing.assert_allclose(plan.sum(1), a)
    np.testing.assert_allclose(plan.sum(0), b)
    assert (f[:, None] + g <= cost + 1e-9).all()
    assert a @ f + b @ g == pytest.approx((plan * cost).sum())
    assert found.distance**p == pytest.approx(oracles.transport_cost(clouds[2], clouds[0], a, b, p))


def test_an_unknown_unit_is_named():
    with pytest.raises(wt.InputError, match="Unknown units: 'nobody'"):
        wt.transport_plan(units_from(random_clouds(3)), "u0000", "nobody")
