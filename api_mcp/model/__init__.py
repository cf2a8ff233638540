"""The typed values that pass between stages. Each saves as JSON."""
