"""One abstract evaluator for every language. It folds what it can and keeps the rest symbolic."""
