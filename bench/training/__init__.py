"""One run: features, the training loop, predictions and costs."""
