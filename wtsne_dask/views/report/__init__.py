"""report.html: one interactive page that works offline."""

from wtsne_dask.views.report.page import write_report

__all__ = ["write_report"]
