"""One turn: who asks, which session holds the history, recall, run, record."""
