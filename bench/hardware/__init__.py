"""The machine under a measurement: its description, devices, memory and processes."""
