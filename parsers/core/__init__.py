"""What all kinds of log share, on five floors. From the bottom: model, sources, readers, loading, tables."""
