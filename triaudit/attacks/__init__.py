"""What is done to a request before the filter sees it."""
