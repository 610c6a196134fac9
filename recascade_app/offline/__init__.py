"""Work on the whole log: training and evaluation."""
