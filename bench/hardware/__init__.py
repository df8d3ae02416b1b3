"""The machine under a measurement: its description, its devices and its memory."""
