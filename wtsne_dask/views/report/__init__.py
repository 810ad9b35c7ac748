"""report.html: one interactive page that works offline."""
