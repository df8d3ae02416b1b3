"""Recordings, data sets, splits and samples."""
