"""Hung jobs: which rank holds the others up."""

from parsers.core.model.tabs import Tab

TAB = Tab("hangs", digit=7)
