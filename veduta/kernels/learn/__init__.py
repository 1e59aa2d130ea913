"""Learn a query's template and weights: whitening, the SVM, multiple kernel learning and fusion."""
