"""A module for each format, and a base class for those that are tables."""
