"""The bearing model that ships with the package, and the diagnosis of a signal by it."""
