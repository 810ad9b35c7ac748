"""From batches of cells to rows grouped by unit: filter, recode, impute, scale."""
