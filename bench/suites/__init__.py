"""The benchmark suite: frozen tasks, one score, and the reference results that ship with it."""
