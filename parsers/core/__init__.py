"""What all kinds of log share. Data flows one way: sources, reading, loading, workspace, query."""
