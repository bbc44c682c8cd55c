"""What triaudit knows about the text of a request and the code of a reply."""
