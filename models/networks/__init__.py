"""The built-in models, one family to a file, and what they share. The registry imports every module here."""
