"""The graph operators timed beside other ways of computing the same thing."""
