"""Choosing and ordering the rows of a view."""
