"""Rows, and the exact summaries of them that add up."""
