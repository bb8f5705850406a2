"""From records to answers: the data of a kind, its views as tables, queries and comparisons."""
