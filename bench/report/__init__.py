"""From stored results to the results section of a paper: a page, tables and figures. Nothing here trains."""
