"""From benchmark to machine: train one model, save it, diagnose recordings with it, and export it."""
