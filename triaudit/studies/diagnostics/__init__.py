"""The Tri-Audit paper's other experiments."""
