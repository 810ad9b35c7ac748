"""A reader for each kind of source. All give named columns, in batches."""
