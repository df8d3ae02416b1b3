"""Studies, results, statistics, reports, profiling and the command line."""
