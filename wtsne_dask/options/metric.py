"""Which distance is measured between two units."""

from dataclasses import dataclass

from wtsne_dask.errors import InputError
from wtsne_dask.options.declare import check_choice, check_number, option

COVARIANCES = ("full", "diagonal", "correlation")


@dataclass(frozen=True, kw_only=True)
class Metric:
    """distance"""

    method: str = option(
        "gaussian", "gaussian (from means and covariances) or exact (optimal transport)"
    )
    lam: float = option(
        0.5,
        "0 compares means alone, 1 shapes alone; 0.5 is the Wasserstein distance",
        flag="--lambda",
        type=float,
        metavar="L",
    )
    p: float = option(2, "order of the exact distance, from 1 to 16", type=float)
    covariance: str = option("full", "what the Gaussian method compares", choices=COVARIANCES)

    def __post_init__(self) -> None:
        check_number("lambda", self.lam, 0, 1)
        check_number("p", self.p, 1, 16)
        check_choice("covariance", self.covariance, COVARIANCES)
        if self.p != 2 and self.lam != 0.5:
            raise InputError(
                f"Only p = 2 splits into mean and shape, so p = {self.p:g} needs lambda = 0.5, "
                f"not {self.lam:g}."
            )

    @property
    def weights(self) -> tuple[float, float]:
        """Factors of mean² and shape² in distance². For p ≠ 2 the shape is the whole distance."""
        if self.p != 2:
            return 0.0, 1.0
        lam = float(self.lam)
        scale = 2 - 4 * (lam - 0.5) ** 2
        return scale * (1 - lam), scale * lam
