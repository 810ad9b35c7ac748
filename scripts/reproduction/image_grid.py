"""The grid of maps behind the q-SNE paper's results on images. Each map is kept as it comes."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from rivals import conditional_sne, umap
from tqdm import tqdm
from workspace import Workspace

import wtsne_dask as wt

QS = (1.1, 1.5, 1.8, 2.0, 2.5)
PERPLEXITIES = (5, 10, 20, 30, 50)
UMAP_GRID = tuple(product((5, 15, 50), (0.001, 0.1, 0.5)))
_MOST_CONDITIONAL = 2000  # the conditional SNE takes n² per step


class ImageSet(NamedTuple):
    """An image set, with the perplexity of its maps in the paper."""

    title: str
    stem: str
    perplexity: int
    credit: str


SETS = (
    ImageSet("Olivetti faces", "olivetti", 25, "AT&T Laboratories Cambridge"),
    ImageSet("COIL-20", "coil20", 5, "Columbia University"),
    ImageSet("MNIST", "mnist", 30, "LeCun, Cortes and Burges"),
    ImageSet("Fashion-MNIST", "fashion_mnist", 30, "Zalando"),  # the paper names none
)


class Job(NamedTuple):
    """One map. `setting` is q or UMAP's min_dist; `size` is the perplexity or n_neighbors."""

    stem: str
    method: str
    setting: float
    size: int
    seed: int

    @property
    def name(self) -> str:
        return "-".join(map(str, self))


def load_set(work: Workspace, images: ImageSet) -> tuple[np.ndarray, np.ndarray]:
    """Return the 30 principal components and the labels."""
    frame = pd.read_csv(work.data / f"vectors/{images.stem}_pca30.csv.gz")
    frame = frame.head(100) if work.quick else frame
    return frame.drop(columns="label").to_numpy(), frame["label"].to_numpy()


def run_grid(work: Workspace) -> pd.DataFrame:
    """Return a row per map: the job, `points`, `accuracy` and, where ranked, `q_local`."""
    data = {images.stem: load_set(work, images) for images in SETS}
    # Seed by seed, so that an unfinished grid is still a fair one.
    jobs = [
        (job, images)
        for seed, images in product(work.seeds, SETS)
        for job in _jobs(work, images, len(data[images.stem][0]), seed)
    ]
    rows = []
    for job, images in tqdm(jobs, desc="image maps", disable=work.quick, mininterval=10):
        result = work.kept(job.name, partial(_solve, work, job, images, *data[job.stem]))
        rows.append({**job._asdict(), **{name: value[()] for name, value in result.items()}})
    return pd.DataFrame(rows)


def _jobs(work: Workspace, images: ImageSet, n: int, seed: int) -> Iterator[Job]:
    perplexities = sorted({*(() if work.quick else PERPLEXITIES), images.perplexity})
    for perplexity, q in product(perplexities, QS):
        yield Job(images.stem, "q-SNE", q, perplexity, seed)
    yield Job(images.stem, "q-SNE", 1.0, images.perplexity, seed)
    if n <= _MOST_CONDITIONAL:
        yield Job(images.stem, "SNE", 1.0, images.perplexity, seed)
    for neighbors, min_dist in () if work.quick else UMAP_GRID:
        yield Job(images.stem, "UMAP", min_dist, neighbors, seed)


def _solve(
    work: Workspace, job: Job, images: ImageSet, vectors: np.ndarray, labels: np.ndarray
) -> dict[str, Any]:
    if job.method == "UMAP":
        points = umap(vectors, job.size, job.setting, job.seed)
    elif job.method == "SNE":
        points = conditional_sne(vectors, job.size, job.seed, 100 if work.quick else 1000)
    else:
        points = wt.embed_vectors(
            vectors, perplexity=job.size, q=job.setting, schedule="paper", seed=job.seed
        ).values
    scores = {"accuracy": wt.knn_accuracy(points, labels, 10)}
    if job.method != "UMAP" and job.size == images.perplexity:
        scores["q_local"] = float(wt.coranking(vectors, points, metric="euclidean")["q_local"])
    return {"points": points.astype(np.float32), **scores}
