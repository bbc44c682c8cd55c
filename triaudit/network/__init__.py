"""What all calls to a server or a service share."""
