"""The k nearest of many, without looking at all of them."""
