"""One module for each command. It parses the options, calls the library and prints."""
