"""Reading text, JSON and YAML as people save them, and saying exactly where a file is wrong."""
