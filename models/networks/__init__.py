"""The built-in models, one family to a file. The registry imports every module of this package."""
