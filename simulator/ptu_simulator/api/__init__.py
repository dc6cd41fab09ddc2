"""One module for each Azure API: a request goes in, a JSON body comes out."""
