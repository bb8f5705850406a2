"""From samples and events to each GPU's health."""
