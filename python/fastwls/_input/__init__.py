"""The one door for input: from data in any container to a Problem that the extension reads."""
