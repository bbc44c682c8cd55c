"""Models read documents and draft claim records (Section 4.4, Appendices B and C)."""
