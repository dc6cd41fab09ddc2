"""One module for each Azure API. Each handler takes a request and returns a JSON body."""
