"""The report: what goes into it, and how it is written as Markdown or as one HTML file."""
