"""What `faultgraph inspect` measures, finds and draws in a data set."""
